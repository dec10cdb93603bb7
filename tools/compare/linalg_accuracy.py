"""Measures the residuals of tfc.linalg beside LAPACK's, through SciPy, on the same matrices.

    python tools/compare/linalg_accuracy.py [--sizes 3,8,40,200] [--dtypes float32,...] [--only svd,...]

For each size and dtype it makes random matrices with every condition number and scale below. A cell of the table is
the largest ratio of tfc's residual to LAPACK's over those cases, where a case's residual is the worst of its batch.
It exits with 1 if a ratio exceeds 10.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

import tfc
from tfc import linalg

CONDITIONS = {"float32": [1, 1e3, 1e6], "float64": [1, 1e7, 1e14]}
SCALES = [1e-20, 1, 1e20]
MOST_RATIO = 10

Function = Callable[..., Any]


def adjoint(x):
    return x.conj().T


def size(x):
    """The Frobenius norm."""
    return np.sqrt((abs(x) ** 2).sum())


def relative_error(product, a):
    return size(product - a) / size(a)


def orthogonality_error(q):
    return relative_error(adjoint(q) @ q, np.eye(q.shape[1]))


def backward_error(a, b, x):
    return size(a @ x - b) / (size(a) * size(x))


def least_squares_error(a, b, x):
    """How far the residual is from orthogonal to the columns."""
    return size(adjoint(a) @ (a @ x - b)) / (size(a) * (size(a) * size(x) + size(b)))


def lapack_solve(a, b):
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)


# For each function: the kind of matrix, tfc's call on a batch, LAPACK's on one matrix, and the residual.
FUNCTIONS: dict[str, tuple[str, Function, Function, Function]] = {
    "solve": ("square", linalg.solve, lapack_solve, backward_error),
    "inv": (
        "square",
        lambda a, b: linalg.inv(a),
        lambda a, b: lapack_solve(a, np.eye(len(a), dtype=a.dtype)),
        lambda a, b, x: backward_error(a, np.eye(len(a)), x),
    ),
    "solve_triangular": (
        "triangular",
        lambda a, b: linalg.solve_triangular(a, b, upper=True),
        scipy.linalg.solve_triangular,
        backward_error,
    ),
    "cholesky": (
        "definite",
        lambda a, b: linalg.cholesky(a),
        lambda a, b: scipy.linalg.cholesky(a, lower=True),
        lambda a, b, low: relative_error(low @ adjoint(low), a),
    ),
    "qr": (
        "square",
        lambda a, b: linalg.qr(a),
        lambda a, b: scipy.linalg.qr(a),
        lambda a, b, q, r: max(relative_error(q @ r, a), orthogonality_error(q)),
    ),
    "eigh": (
        "definite",
        lambda a, b: linalg.eigh(a),
        lambda a, b: scipy.linalg.eigh(a, driver="evd"),
        lambda a, b, w, v: max(relative_error((v * w) @ adjoint(v), a), orthogonality_error(v)),
    ),
    "svd": (
        "square",
        lambda a, b: linalg.svd(a),
        lambda a, b: scipy.linalg.svd(a),
        lambda a, b, u, s, vh: max(relative_error((u * s) @ vh, a), orthogonality_error(u), orthogonality_error(vh)),
    ),
    "polar": (
        "square",
        lambda a, b: linalg.polar(a),
        lambda a, b: scipy.linalg.polar(a),
        lambda a, b, u, p: max(relative_error(u @ p, a), orthogonality_error(u)),
    ),
    "lstsq": (
        "tall",
        lambda a, b: linalg.lstsq(a, b, rtol=0)[0],
        lambda a, b: scipy.linalg.lstsq(a, b, cond=1e-30)[0],
        least_squares_error,
    ),
}


def gaussian(random, shape, dtype):
    values = random.standard_normal(shape)
    return values + 1j * random.standard_normal(shape) if dtype.kind == "c" else values


def matrices(random, kind, n, dtype, condition):
    """A batch in double precision, whose singular values fall geometrically from 1."""
    count = max(1, 300 // n)
    columns = max(1, 2 * n // 3) if kind == "tall" else n
    u = np.linalg.qr(gaussian(random, (count, n, columns), dtype))[0]
    v = u if kind == "definite" else np.linalg.qr(gaussian(random, (count, columns, columns), dtype))[0]
    a = (u * np.geomspace(1, 1 / condition, columns)) @ v.conj().mT
    if kind == "definite":
        return (a + a.conj().mT) / 2
    return np.linalg.qr(a)[1] if kind == "triangular" else a


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def worst_ratio(name, n, dtype):
    kind, ours, theirs, residual = FUNCTIONS[name]
    # Residuals are taken in a wider dtype, where there is one that is fast enough.
    wide = np.result_type(dtype, np.longdouble if n <= 64 else np.float64)
    random = np.random.default_rng(n)

    def worst(a, b, results):
        cases = zip(a, b, results, strict=True)
        return np.max([residual(*(part.astype(wide) for part in (m, sides, *found))) for m, sides, found in cases])

    ratios = []
    for condition in CONDITIONS[np.finfo(dtype).dtype.name]:
        unscaled = matrices(random, kind, n, dtype, condition)
        for scale in SCALES:
            a = (scale * unscaled).astype(dtype)
            b = (scale * gaussian(random, (len(a), n, 2), dtype)).astype(dtype)
            found = [np.array(part) for part in as_tuple(ours(tfc.array(a), tfc.array(b)))]
            with np.errstate(over="ignore"):
                expected = [as_tuple(theirs(*case)) for case in zip(a, b, strict=True)]
            ratios.append(worst(a, b, zip(*found, strict=True)) / worst(a, b, expected))
    return np.max(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default="3,8,40,200")
    parser.add_argument("--dtypes", default="float32,float64,complex64,complex128")
    parser.add_argument("--only", default=",".join(FUNCTIONS))
    options = parser.parse_args()
    sizes = [int(n) for n in options.sizes.split(",")]

    print(f"| Function | {' | '.join(map(str, sizes))} |\n|---|{'---|' * len(sizes)}")
    ratios = []
    for name in options.only.split(","):
        cells = [[worst_ratio(name, n, np.dtype(dtype)) for dtype in options.dtypes.split(",")] for n in sizes]
        print(f"| `{name}` |", *(", ".join(f"{ratio:.1f}" for ratio in cell) + " |" for cell in cells), flush=True)
        ratios += cells
    return 0 if np.max(ratios) <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
