"""Sparse matrices, iterative solvers and neighbours, against SciPy and PyTorch."""

import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial
import torch

import tfc

random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    random.bit_generator.state = np.random.default_rng(1).bit_generator.state


def normal(shape, dtype=np.float64):
    parts = random.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def from_scipy(a):
    return tfc.sparse.csr(a.data, a.indices, a.indptr, a.shape)


def assert_close(got, want, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_products_match_scipy(dtype):
    rows, columns, values = random.integers(0, 40, 300), random.integers(0, 30, 300), normal([300], dtype)
    want = scipy.sparse.coo_array((values, (rows, columns)), (40, 30)).tocsr()
    a = pickle.loads(pickle.dumps(tfc.sparse.from_entries(rows, columns, values, [40, 30])))
    assert isinstance(a, tfc.SparseMatrix) and a.shape == (40, 30)
    assert (a.columns.tolist(), a.offsets.tolist()) == (want.indices.tolist(), want.indptr.tolist())
    x, y = normal([2, 30, 5], dtype), normal([3, 40], dtype)
    assert_close(a @ x[0, :, 0], want @ x[0, :, 0])
    assert_close(a @ x, want.toarray() @ x)
    assert_close(y @ -a, y @ -want)
    assert_close(a.diagonal(), want.diagonal())


def check_derivatives(ours, theirs, arguments):
    """Compares the result's tangent, and a real loss's gradient and Hessian-vector product, the last by both modes."""
    directions = tuple(normal(x.shape, x.dtype) for x in arguments)

    def along(library, gradients, vectors):
        return sum(library.sum(library.real(library.conj(g) * v)) for g, v in zip(gradients, vectors))

    def our_gradient(*xs):
        return tfc.grad(lambda *xs: tfc.sum(abs(ours(*xs) + 1) ** 3), argnums=(0, 1))(*xs)

    at = [torch.tensor(x, requires_grad=True) for x in arguments]
    vectors = tuple(map(torch.tensor, directions))
    first = torch.autograd.grad(torch.sum(abs(theirs(*at) + 1) ** 3), at, create_graph=True)
    second = torch.autograd.grad(along(torch, first, vectors), at)
    tangent = torch.autograd.functional.jvp(theirs, tuple(at), vectors)[1]

    assert_close(tfc.jvp(ours, arguments, directions)[1], tangent.resolve_conj(), 1e-7)
    gradients, by_forward = tfc.jvp(our_gradient, arguments, directions)
    by_reverse = tfc.grad(lambda *xs: along(tfc, our_gradient(*xs), directions), argnums=(0, 1))(*arguments)
    for got, want in zip([*gradients, *by_forward, *by_reverse], [*first, *second, *second]):
        assert_close(got, want.detach().resolve_conj(), 1e-7)


PATTERN = scipy.sparse.random_array((6, 6), density=0.4, format="csr", rng=1)


def with_values(values):
    return from_scipy(PATTERN).with_values(values)


def dense_in_torch(values):
    places = tuple(torch.tensor(index.astype(np.int64)) for index in PATTERN.tocoo().coords)
    return torch.zeros(6, 6, dtype=values.dtype).index_put(places, values)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_derivatives_of_products_match_pytorch(dtype):
    check_derivatives(
        lambda v, x: with_values(v).T @ (with_values(v) @ x),
        lambda v, x: dense_in_torch(v).T @ (dense_in_torch(v) @ x),
        (normal([PATTERN.nnz], dtype), normal([6], dtype)),
    )


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_derivatives_of_cg_match_pytorch(dtype):
    def ours(values, b):
        a, adjoint = with_values(values), with_values(tfc.conj(values)).T
        return tfc.linalg.cg(lambda x: adjoint @ (a @ x) + x, b, rtol=1e-13)

    def theirs(values, b):
        return torch.linalg.solve(dense_in_torch(values).mH @ dense_in_torch(values) + torch.eye(6), b)

    check_derivatives(ours, theirs, (normal([PATTERN.nnz], dtype), normal([6], dtype)))


def test_derivatives_of_bicgstab_match_pytorch():
    def ours(values, b):
        a = with_values(values)
        return tfc.linalg.bicgstab(lambda x: a @ x + 4 * x, b, rtol=1e-13, precondition=lambda r: r - a @ r / 4)

    def theirs(values, b):
        return torch.linalg.solve(dense_in_torch(values) + 4 * torch.eye(6), b)

    check_derivatives(ours, theirs, (normal([PATTERN.nnz], np.complex128), normal([6], np.complex128)))


def test_cg_takes_the_steps_that_scipy_does():
    a = scipy.sparse.diags_array([-1.0, 2.01, -1], offsets=[-1, 0, 1], shape=(500, 500), format="csr")
    b, iterates = normal([500]), []
    want, _ = scipy.sparse.linalg.cg(a, b, rtol=1e-6, callback=iterates.append)
    assert_close(tfc.linalg.cg(from_scipy(a), b, rtol=1e-6, max_steps=len(iterates)), want)
    with pytest.raises(tfc.Error, match=f"did not converge in {len(iterates) - 1} steps"):
        tfc.linalg.cg(from_scipy(a), b, rtol=1e-6, max_steps=len(iterates) - 1)


def test_cg_and_its_gradient_work_under_vmap():
    shifts, b = np.array([0.5, 30.0]), normal([6])
    dense = (PATTERN @ PATTERN.T).toarray()
    a = from_scipy(scipy.sparse.csr_array(dense))
    total = tfc.vmap(lambda shift: tfc.sum(tfc.linalg.cg(lambda x: a @ x + shift * x, b, rtol=1e-12)))
    inverses = [np.linalg.inv(dense + shift * np.eye(6)) for shift in shifts]
    assert_close(total(shifts), [sum(inverse @ b) for inverse in inverses])
    assert_close(tfc.grad(lambda s: tfc.sum(total(s)))(shifts), [-sum(inverse @ inverse @ b) for inverse in inverses])


@pytest.mark.parametrize("box", [None, 1.0])
def test_neighbours_match_scipy(box):
    points = random.random((5000, 3))
    near = tfc.spatial.neighbours(points, 0.07, box)
    rows = np.split(np.asarray(near.values), np.asarray(near.offsets)[1:-1])
    want = scipy.spatial.KDTree(points, boxsize=box).query_ball_point(points, 0.07)
    assert [sorted([i, *row]) for i, row in enumerate(rows)] == [sorted(row) for row in want]


@pytest.mark.parametrize("is_sparse", [True, False])
def test_reads_what_scipy_writes(tmp_path, is_sparse):
    m = normal([5, 5], np.complex128) * (random.random((5, 5)) < 0.5)
    integers = np.round(9 * m.real).astype(np.int64)
    path = str(tmp_path / "a.mtx")
    cases = [
        ("general", m[:3]),
        ("hermitian", m + m.conj().T),
        ("symmetric", m + m.T),
        ("general", m.real[:, :2]),
        ("skew-symmetric", integers - integers.T),
        ("symmetric", m.real + m.real.T),
    ]
    for symmetry, want in cases:
        scipy.io.mmwrite(path, scipy.sparse.coo_array(want) if is_sparse else want, symmetry=symmetry)
        got = tfc.load(path, want.dtype)
        np.testing.assert_array_equal(got.to_dense() if is_sparse else got, want)
    if is_sparse:
        scipy.io.mmwrite(path, scipy.sparse.coo_array(integers), field="pattern")
        np.testing.assert_array_equal(tfc.load(path).to_dense(), integers != 0)
