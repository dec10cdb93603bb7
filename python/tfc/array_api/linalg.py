"""The standard's extension for linear algebra. It is `tfc.linalg`, with named tuples for several results."""

from typing import Literal, NamedTuple

import tfc
from tfc import Tensor

cholesky = tfc.linalg.cholesky
cross = tfc.linalg.cross
det = tfc.linalg.det
diagonal = tfc.linalg.diagonal
eigvalsh = tfc.linalg.eigvalsh
inv = tfc.linalg.inv
matmul = tfc.linalg.matmul
matrix_norm = tfc.linalg.matrix_norm
matrix_power = tfc.linalg.matrix_power
matrix_rank = tfc.linalg.matrix_rank
matrix_transpose = tfc.linalg.matrix_transpose
outer = tfc.linalg.outer
pinv = tfc.linalg.pinv
solve = tfc.linalg.solve
svdvals = tfc.linalg.svdvals
tensordot = tfc.linalg.tensordot
trace = tfc.linalg.trace
vecdot = tfc.linalg.vecdot
vector_norm = tfc.linalg.vector_norm


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def eigh(x: Tensor, /) -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    return EighResult(*tfc.linalg.eigh(x))


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Orthonormal columns and an upper triangle, whose product is x."""
    return QRResult(*tfc.linalg.qr(x, mode=mode))


def slogdet(x: Tensor, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*tfc.linalg.slogdet(x))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular values, descending, between their vectors."""
    return SVDResult(*tfc.linalg.svd(x, full_matrices=full_matrices))
