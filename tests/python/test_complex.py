"""Complex numbers against NumPy's values and PyTorch's gradients."""

import itertools
import pickle

import numpy as np
import pytest

import tfc

FUNCTIONS = "sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()
FUNCTIONS += "abs angle sign square reciprocal conj real imag".split()


def grid(dtype, parts):
    """Every complex number whose real and imaginary parts are among these, with either sign."""
    parts = [sign * part for part in parts for sign in (1, -1)]
    return np.array([complex(x, y) for x, y in itertools.product(parts, parts)], dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions_have_numpys_values_and_branch_cuts(dtype):
    z = grid(dtype, [0.0, 1e-18, 1e-4, 0.3, 0.9, 1.0, 1.2, 3.0, 70.0, 1e9, 1e18])
    results = tfc.jit(lambda z: [getattr(tfc, name)(z) for name in FUNCTIONS])(z)
    for name, got in zip(FUNCTIONS, results):
        with np.errstate(all="ignore"):
            want = getattr(np, name)(z.astype(np.clongdouble))
            # NumPy's log1p loses small arguments.
            usable = (np.abs(want) < np.finfo(dtype).max) & ((name != "log1p") | (np.abs(z) > 0.1))
            tolerance = 8 * np.finfo(dtype).eps * np.abs(want) + np.finfo(dtype).tiny
            is_close = np.abs(got.numpy() - want) - tolerance <= 0  # False for a NaN.
        assert usable.any(), name
        assert is_close[usable].all(), (name, z[usable & ~is_close][:3])
    assert tfc.log1p(tfc.array(1e-30 + 1e-30j)).item() == pytest.approx(1e-30 + 1e-30j, rel=1e-6, abs=0)


def test_division_and_abs_do_not_overflow():
    z = grid(np.complex64, [1e-30, 1.0, 2e38])
    np.testing.assert_allclose(tfc.divide(z, z), 1, atol=3e-7)
    np.testing.assert_allclose(tfc.abs(z), np.abs(z.astype(complex)), rtol=2e-7)
    assert tfc.divide(tfc.array(1 + 1j), 0j).item() == complex(np.inf, np.inf)


def test_dtypes_promote():
    kinds = [tfc.bool, tfc.i64, tfc.f16, tfc.f32, tfc.f64]
    assert [(tfc.ones(1, kind) * 1j).dtype for kind in kinds] == [tfc.c64] * 4 + [tfc.c128]
    assert (tfc.ones(1, tfc.c64) + tfc.ones(1, tfc.f64)).dtype is tfc.c128
    assert tfc.jit(lambda x, z: x * z)(np.ones(1), 0.1 + 0.2j).item() == 0.1 + 0.2j


def sample_matrix(dtype):
    return (np.arange(12).reshape(3, 4) / 7 + 1j * np.cos(np.arange(12)).reshape(3, 4)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_products_reductions_and_indexing_have_numpys_values(dtype):
    z = sample_matrix(dtype)

    def f(xp, z):
        return [
            *(z @ z.T, z.real @ z.T, xp.vecdot(z, z[::-1]), z.sum(0), z.prod(1), z.mean(), z.var(0), z.cumsum(1)),
            *(z.cumprod(0), z[[2, 0], 1:], xp.where(z.real > 1, z, 2j), xp.concat([z, z.real]), xp.roll(z, 1), z**2.5),
            *(z**-2, 2**z, xp.sort(z[0] * 1j), xp.einsum("ij,kj->ik", z, z), xp.trace(z), z[z.imag > 0], xp.tril(z)),
        ]

    eager = f(tfc, tfc.asarray(z))
    compiled = tfc.jit(lambda z: f(tfc, z))(np.asfortranarray(z))
    for results in (eager, compiled):
        for got, want in zip(results, f(np, z), strict=True):
            np.testing.assert_allclose(got.numpy(), want, rtol=30 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_values_pass_through_control_flow_kernels_and_transforms(dtype):
    @tfc.script
    def controlled(z):
        def element(i):
            w = z[i, 0]
            while abs(w) < 4:
                w = w * z[i, 1] + 2
            return w

        total = tfc.variable(tfc.zeros(1, z.dtype))
        with tfc.kernel(1, 4) as t:
            shared = tfc.group_buffer([4], z.dtype)
            shared[t.thread] = z[0, t.thread]
            tfc.barrier()
            tfc.atomic_add(total, 0, shared[3 - t.thread])
        for _ in tfc.loop(2):
            z = z * 1j if z[0, 0].real >= 0 else z
        return tfc.tabulate([1], lambda i: element(i + 2)), total, z

    z = sample_matrix(dtype) + 1
    escaped, total, turned = controlled(z)
    # `element` is called after the loop has turned z.
    w, factor = z[2, :2] * 1j
    while abs(w) < 4:
        w = w * factor + 2
    np.testing.assert_allclose(escaped, [w], rtol=1e-6)
    np.testing.assert_allclose(total, z[0].sum(), rtol=1e-6)
    np.testing.assert_allclose(turned, z * 1j)
    np.testing.assert_allclose(tfc.vmap(lambda row: row @ row)(z), (z * z).sum(1), rtol=1e-6)
    rows = tfc.map_rows(lambda row: row / row.sum(), tfc.jagged(z[0], [0, 1, 4])).values
    np.testing.assert_allclose(rows[1:], z[0, 1:] / z[0, 1:].sum(), rtol=1e-6)
    scaled = tfc.foreach([[z[0], z[1]], [z[0].real, z[1].real]], lambda a, b, k: a * b)
    np.testing.assert_allclose(scaled[1], z[1] * z[1].real, rtol=1e-6)


def test_derivatives_are_pytorchs():
    torch = pytest.importorskip("torch")
    z = np.array([0.3 + 0.4j, -1.5 + 0.2j, 0.7 + 0j, 0.5j])

    def loss(xp, z):
        terms = [getattr(xp, name if xp is tfc else name.replace("sign", "sgn"))(z) for name in FUNCTIONS]
        mixed = sum(term * (k + 1j) for k, term in enumerate(terms)) + z / z[[1, 0, 0, 2]] + z**z + z.cumprod(0)
        return abs(mixed @ mixed.conj() + (z * 2j).sum())

    def second(xp, gradient):
        return (gradient * (1 + 2j)).real.sum()

    leaf = torch.tensor(z, requires_grad=True)
    (first,) = torch.autograd.grad(loss(torch, leaf), leaf, create_graph=True)
    ours = tfc.grad(lambda z: loss(tfc, z))
    np.testing.assert_allclose(ours(z), first.detach().resolve_conj(), rtol=1e-10)
    want = torch.autograd.grad(second(torch, first), leaf)[0].resolve_conj()
    np.testing.assert_allclose(tfc.grad(lambda z: second(tfc, ours(z)))(z), want, rtol=1e-10)
    along = tfc.jvp(lambda z: loss(tfc, z), z, z * 1j)[1]
    assert along.item() == pytest.approx(np.vdot(first.detach().resolve_conj(), z * 1j).real)
    assert torch.autograd.gradcheck(tfc.torch_op(lambda z: tfc.exp(z) * z), (leaf,))
    assert torch.equal(tfc.torch_op(lambda z: z * 1)(leaf.conj()), leaf.conj())


def test_complex_values_are_printed_exported_and_saved(tmp_path):
    z = tfc.array([1 + 2j, -3.5j])
    assert (str(z), repr(z[0].item()), z.tolist()) == ("[ 1. +2.j  -0. -3.5j]", "(1+2j)", [1 + 2j, -3.5j])
    wide = tfc.variable(z.astype(complex))
    wide[1] += 1
    assert np.from_dlpack(wide).tolist() == pickle.loads(pickle.dumps(wide)).tolist() == [1 + 2j, 1 - 3.5j]
    np.save(tmp_path / "big.npy", z.numpy().astype(">c16"))
    tfc.save(tmp_path / "own.npy", z)
    tfc.save(tmp_path / "own.safetensors", {"z": z})
    loaded = tfc.load(tmp_path / "big.npy"), np.load(tmp_path / "own.npy"), tfc.load(tmp_path / "own.safetensors")["z"]
    assert [x.tolist() for x in loaded] == [z.tolist()] * 3
    for name, value in [("a.safetensors", {"z": wide}), ("a.csv", z), ("a.png", z[None])]:
        with pytest.raises(tfc.Error, match="c64|c128"):
            tfc.save(tmp_path / name, value)


@pytest.mark.parametrize(
    "code",
    [
        "z < z",
        "z.max()",
        "z.argmin()",
        "z // z",
        "z % 2",
        "~z",
        "floor(z)",
        "z.astype(f32)",
        "relu(z)",
        "softmax(z)",
        "float(z[0])",
        "bitcast(z, u64)",
        "median(z)",
        "topk(z, 1)",
        "grad(lambda z: z.sum())(z)",
        "jacfwd(exp)(z)",
        "adam([variable(z)])",
        "scatter(z, [0], z[:1], op='max')",
        "searchsorted(z, z)",
        "erf(z)",
        "mse_loss(z, z)",
        "arange(3j)",
        "radix_sort(z)",
    ],
)
def test_what_has_no_meaning_is_refused(code):
    with pytest.raises((tfc.Error, TypeError)):
        eval(code, {**vars(tfc), "z": tfc.array([1j, 2])})
