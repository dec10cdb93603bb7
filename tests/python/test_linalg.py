"""tfc.linalg beside NumPy's values and PyTorch's derivatives. tests/linalg has what runs on every device."""

import numpy as np
import pytest
import scipy.linalg
import torch

import tfc
import tfc.array_api as xp
from tfc import linalg

REAL, COMPLEX = np.float64, np.complex128


def gaussian(shape, dtype=REAL, seed=0):
    random = np.random.default_rng(seed)
    values = random.standard_normal(shape)
    return (values + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def assert_close(found, expected, tolerance=1e-9):
    found, expected = np.array(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * abs(expected).max(initial=0))


def adjoint(x):
    return (tfc.conj(x) if isinstance(x, tfc.Tensor) else x.conj()).mT


@pytest.mark.parametrize("shape, dtype", [((2, 3, 3), COMPLEX), ((3, 11, 11), REAL), ((70, 70), COMPLEX)])
def test_solves_and_determinants_match_numpy(shape, dtype):
    def results(library, a, b):
        definite = a @ adjoint(a)
        return [library.solve(a, b), library.det(a), *library.slogdet(a), library.cholesky(definite, upper=True)]

    a, b = gaussian(shape, dtype), gaussian((4, 1, shape[-1], 5), dtype, seed=1)
    found = tfc.jit(lambda a, b: results(linalg, a, b))(tfc.array(a), tfc.array(b))
    for ours, theirs in zip(found, results(np.linalg, a, b), strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("shape, dtype", [((2, 4, 2), COMPLEX), ((2, 9, 12), COMPLEX), ((70, 66), REAL)])
def test_qr_and_svd_match_numpy(shape, dtype):
    a = gaussian(shape, dtype)
    for ours, theirs in zip(linalg.qr(tfc.array(a), mode="complete"), np.linalg.qr(a, mode="complete"), strict=True):
        assert_close(ours, theirs)
    u, s, vh = map(np.array, linalg.svd(tfc.array(a)))
    count = s.shape[-1]
    assert_close(s, np.linalg.svdvals(a))
    assert_close((u[..., :count] * s[..., None, :]) @ vh[..., :count, :], a)
    for basis, side in [(u, shape[-2]), (vh, shape[-1])]:
        assert_close(basis @ adjoint(basis), np.broadcast_to(np.eye(side, dtype=dtype), basis.shape))


@pytest.mark.parametrize("n", [3, 12])
def test_eigh_reads_the_lower_triangle(n):
    a = gaussian((2, n, n), COMPLEX)
    values, vectors = map(np.array, linalg.eigh(tfc.array(a)))
    expected = np.linalg.eigh(a)
    assert_close(values, expected.eigenvalues)
    assert_close(abs(adjoint(vectors) @ expected.eigenvectors), np.broadcast_to(np.eye(n), a.shape))


def test_singular_values_that_differ_by_rounding_converge():
    orthogonal = np.linalg.qr(gaussian((200, 12, 12)))[0]
    assert_close(linalg.svdvals(tfc.array(orthogonal)), np.ones((200, 12)), 1e-14)


def test_a_matrix_of_low_rank_matches_numpy_and_scipy():
    a, b = gaussian((5, 2)) @ gaussian((2, 3), seed=1), gaussian(5, seed=2)
    solution, residuals, rank, values = linalg.lstsq(tfc.array(a), tfc.array(b))
    expected = np.linalg.lstsq(a, b)[0]
    assert_close(solution, expected)
    assert_close(residuals, ((a @ expected - b) ** 2).sum())
    assert_close(values, np.linalg.svdvals(a))
    assert rank.item() == 2
    assert_close(linalg.pinv(tfc.array(a)), np.linalg.pinv(a))
    assert linalg.matrix_rank(tfc.array(a), rtol=tfc.array([1e-9, 0.99, 1])).tolist() == [2, 1, 0]
    for ours, theirs in zip(linalg.polar(tfc.array(a[:2])), scipy.linalg.polar(a[:2]), strict=True):
        assert_close(ours, theirs)


def test_norms_match_numpy():
    def norms(library, x):
        of_vectors = [library.norm(x, ord, axis=1) for ord in [None, 0, 1, 3, -1, 0.5, np.inf, -np.inf]]
        orders = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
        of_matrices = [library.norm(x, ord, axis=(2, 0), keepdims=True) for ord in orders]
        return [*of_vectors, *of_matrices, library.norm(x), library.vector_norm(x, axis=(0, 2)), library.matrix_norm(x)]

    x = gaussian((2, 4, 3), COMPLEX)
    for ours, theirs in zip(tfc.jit(lambda x: norms(linalg, x))(tfc.array(x)), norms(np.linalg, x), strict=True):
        assert_close(ours, theirs)


def test_the_array_api_has_the_standards_names():
    a = xp.asarray([[2.0, 1.0], [1.0, 2.0]])
    assert_close(xp.linalg.eigh(a).eigenvalues, np.float32([1, 3]), 1e-6)
    assert_close(xp.linalg.svd(a).S, np.float32([3, 1]), 1e-6)
    assert xp.linalg.slogdet(a).sign.item() == 1
    assert xp.linalg.qr(a).R.shape == (2, 2)
    assert xp.linalg.trace(xp.stack([a, -a])).tolist() == [4, -4]


def torch_polar(a):
    u, s, vh = torch.linalg.svd(a, full_matrices=False)
    return u @ vh, (adjoint(vh) * s[..., None, :]) @ vh


def projections(vectors, values, others):
    """Results of a decomposition that do not depend on each vector's sign or phase, which libraries choose freely."""
    return values, (vectors * values[..., None, :] ** 2) @ others


def of_eigh(library, a):
    values, vectors = library.eigh(a + adjoint(a))
    return projections(vectors, values, adjoint(vectors))


def of_lstsq(library, a):
    b = a[..., :2] ** 2
    return [library.lstsq(a, b)[0] if library is linalg else library.pinv(a) @ b]


# Each gives a list of tensors, from the module `linalg` of either library.
DIFFERENTIATED = {
    "solve": lambda library, a: [library.solve(a, a.mT[..., :2])],
    "solve_triangular": lambda library, a: [library.solve_triangular(a, a.mT, upper=True)],
    "inv": lambda library, a: [library.inv(a)],
    "cholesky": lambda library, a: [library.cholesky(a @ adjoint(a))],
    "det": lambda library, a: [library.det(a)],
    "slogdet": lambda library, a: library.slogdet(a),
    "qr": lambda library, a: library.qr(a),
    "eigh": of_eigh,
    "eigvalsh": lambda library, a: [library.eigvalsh(a + adjoint(a))],
    "svd": lambda library, a: projections(*library.svd(a, full_matrices=False)),
    "svdvals": lambda library, a: [library.svdvals(a)],
    "polar": lambda library, a: library.polar(a) if library is linalg else torch_polar(a),
    "pinv": lambda library, a: [library.pinv(a)],
    "lstsq": of_lstsq,
    "norms": lambda library, a: [library.matrix_norm(a), library.vector_norm(a, axis=-1, ord=3)],
}


def assert_derivatives_match(name, a):
    """The slope along a direction, the gradient, and the Hessian times that direction in both modes."""
    direction = gaussian(a.shape, a.dtype, seed=1)
    outputs = DIFFERENTIATED[name](torch.linalg, torch.tensor(a))
    weights = [np.asarray(gaussian(y.shape, a.dtype, seed=2) / (1 + y.abs().max().item())) for y in outputs]

    def loss(module, library, a):
        as_tensor = tfc.array if module is tfc else torch.tensor
        pairs = zip(DIFFERENTIATED[name](library, a), weights, strict=True)
        return sum(module.sin(module.real(y * as_tensor(w))).sum() for y, w in pairs)

    def ours(a, direction):
        gradient = tfc.grad(lambda a: loss(tfc, linalg, a))
        slope = tfc.jvp(lambda a: loss(tfc, linalg, a), a, direction)[1]
        backward_twice = tfc.grad(lambda a: tfc.real(gradient(a) * tfc.conj(direction)).sum())(a)
        return slope, *tfc.jvp(gradient, a, direction), backward_twice

    leaf = torch.tensor(a, requires_grad=True)
    (gradient,) = torch.autograd.grad(loss(torch, torch.linalg, leaf), leaf, create_graph=True)
    slope = (gradient * torch.tensor(direction).conj()).real.sum()
    (curvature,) = torch.autograd.grad(slope, leaf)
    found = tfc.jit(ours)(tfc.array(a), tfc.array(direction))
    for ours_part, theirs in zip(found, [slope, gradient, curvature, curvature], strict=True):
        assert_close(ours_part, theirs.detach().resolve_conj().numpy(), 1e-8)


@pytest.mark.parametrize(
    "name, shape, dtype",
    [
        ("solve", (2, 2, 2), COMPLEX),
        ("solve", (9, 9), REAL),
        ("solve_triangular", (2, 2), COMPLEX),
        ("inv", (3, 3), REAL),
        ("cholesky", (2, 2), COMPLEX),
        ("det", (3, 3), COMPLEX),
        ("det", (4, 4), REAL),
        ("slogdet", (2, 2), COMPLEX),
        ("qr", (3, 2), COMPLEX),
        ("qr", (2, 3), REAL),
        ("eigh", (2, 2), COMPLEX),
        ("eigvalsh", (3, 3), REAL),
        ("svd", (3, 2), COMPLEX),
        ("svdvals", (2, 3), REAL),
        ("polar", (3, 2), REAL),
        ("pinv", (3, 2), REAL),
        ("lstsq", (2, 3), REAL),
        ("norms", (2, 3), COMPLEX),
    ],
)
def test_derivatives_match_pytorchs_to_second_order(name, shape, dtype):
    assert_derivatives_match(name, gaussian(shape, dtype))


def test_derivatives_of_a_singular_determinant():
    """A determinant is linear in each entry, so differences over steps of 1 are exact."""
    a = gaussian((4, 3)) @ gaussian((3, 4), seed=1)
    steps = np.eye(16).reshape(16, 4, 4)

    def cofactors(a):
        return (np.linalg.det(a + steps) - np.linalg.det(a)).reshape(4, 4)

    gradient, curvature = tfc.jvp(tfc.grad(linalg.det), tfc.array(a), tfc.array(steps[6]))
    assert_close(gradient, cofactors(a))
    assert_close(curvature, cofactors(a + steps[6]) - cofactors(a))
