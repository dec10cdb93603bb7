"""Fourier transforms against NumPy's values and PyTorch's gradients."""

import numpy as np
import pytest

import tfc


def noise(*shape, dtype=np.complex64):
    random = np.random.default_rng(sum(shape))
    z = random.normal(size=shape) + 1j * random.normal(size=shape)
    return (z if np.issubdtype(dtype, np.complexfloating) else z.real).astype(dtype)


def assert_near(got, want, epsilons=4):
    """The error's norm, relative to that of `want`, is at most this many machine epsilons."""
    got = got.numpy()
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= epsilons * np.finfo(got.dtype).eps * np.linalg.norm(want)


def launches(function, *inputs):
    compiled = tfc.jit(function)
    compiled(*inputs)
    before = tfc.counters()["launches"]
    compiled(*inputs)
    return tfc.counters()["launches"] - before


# One butterfly, mixed stages, a wide prime, Bluestein's convolution, and a row too long for one kernel.
@pytest.mark.parametrize("n", [1, 2, 9, 60, 62, 37, 1024, 1 << 18])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_each_kind_of_length_matches_numpy(n, dtype):
    z = noise(3, n, dtype=dtype)
    exact = z.astype(np.clongdouble)
    got = tfc.jit(lambda z: [tfc.fft.fft(z), tfc.fft.rfft(tfc.real(z)), tfc.fft.irfft(z[:, : n // 2 + 1], n=n)])(z)
    for result, want in zip(got, [np.fft.fft(exact), np.fft.rfft(exact.real), np.fft.irfft(exact, n=n)]):
        assert_near(result, want)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("options", [{"axis": 0, "norm": "ortho"}, {"n": 5, "axis": 1}, {"n": 12, "norm": "forward"}])
def test_the_options_for_one_axis_match_numpy(name, options):
    x = noise(6, 8, 5, dtype=np.float64 if name in ("rfft", "ihfft") else np.complex128)
    assert_near(getattr(tfc.fft, name)(x, **options), getattr(np.fft, name)(x, **options))


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2"])
def test_transforms_over_several_axes_match_numpy(name):
    x = noise(6, 20, 7, dtype=np.float64 if name.startswith("r") else np.complex128)
    for options in [{}, {"s": (9, 4), "axes": (2, 0)}]:
        assert_near(getattr(tfc.fft, name)(x, **options), getattr(np.fft, name)(x, **options))


def test_frequencies_and_shifts_match_numpy():
    x = noise(4, 5)
    np.testing.assert_array_equal(tfc.fft.fftshift(x), np.fft.fftshift(x))
    np.testing.assert_array_equal(tfc.fft.ifftshift(x, axes=1), np.fft.ifftshift(x, axes=1))
    for n in (1, 6, 7):
        np.testing.assert_allclose(tfc.fft.fftfreq(n, d=0.1), np.fft.fftfreq(n, 0.1), rtol=1e-6)
        np.testing.assert_allclose(tfc.fft.rfftfreq(n, d=0.1), np.fft.rfftfreq(n, 0.1), rtol=1e-6)


def test_a_convolution_is_one_kernel():
    x, response = noise(9, 512, dtype=np.float32), noise(257)

    def convolve(library):
        return lambda x, response: library.fft.irfft(library.fft.rfft(x * x) * response) + x

    assert_near(tfc.jit(convolve(tfc))(x, response), convolve(np)(x.astype(float), response))
    assert launches(convolve(tfc), x, response) == 1


def test_a_filter_in_three_dimensions_takes_five_passes():
    x, gain = noise(8, 12, 32, dtype=np.float32), noise(8, 12, 17, dtype=np.float32)
    assert launches(lambda x, gain: tfc.fft.irfftn(tfc.fft.rfftn(x) * gain), x, gain) == 5


def test_the_number_of_rows_needs_no_new_trace():
    traces = []

    @tfc.jit
    def transform(z):
        traces.append(1)
        return tfc.fft.fft(z)

    for rows in (5, 70, 33):
        assert_near(transform(noise(rows, 24)), np.fft.fft(noise(rows, 24).astype(complex)))
    assert len(traces) == 1


def test_fft_works_under_vmap_jvp_and_tabulate():
    z = noise(5, 12)
    want = np.fft.fft(z.astype(complex))
    assert_near(tfc.vmap(tfc.fft.fft)(z), want)
    assert_near(tfc.jvp(tfc.fft.fft, z * 2, z)[1], want)
    assert_near(tfc.jit(lambda z: tfc.tabulate([5], lambda i: tfc.fft.fft(z[i])))(z), want)


@pytest.mark.parametrize("n", [6, 7])
def test_gradients_match_pytorchs_to_second_order(n):
    torch = pytest.importorskip("torch")
    x = noise(4, n, dtype=np.float64)

    def loss(library, x):
        spectrum = library.fft.rfftn(x) ** 2
        signal = library.fft.irfft(spectrum, n=n) * library.fft.hfft(library.fft.ihfft(x) * 1j, n=n)
        return (abs(library.fft.ifft(signal * (1 + 2j), norm="ortho") + x) ** 2).sum()

    first = tfc.grad(lambda x: loss(tfc, x))
    second = tfc.grad(lambda x: (first(x) ** 2).sum())
    peer = torch.tensor(x, requires_grad=True)
    (peer_first,) = torch.autograd.grad(loss(torch, peer), peer, create_graph=True)
    (peer_second,) = torch.autograd.grad((peer_first**2).sum(), peer)
    assert_near(tfc.jit(first)(x), peer_first.detach().numpy(), 20)
    assert_near(tfc.jit(second)(x), peer_second.numpy(), 20)


@pytest.mark.parametrize(
    "call, reason",
    [
        (lambda: tfc.fft.fft(tfc.ones(4), n=0), "length of at least 1"),
        (lambda: tfc.fft.fft(tfc.ones(4), axis=1), "axis"),
        (lambda: tfc.fft.fft(tfc.ones(4), norm="none"), "norm must be"),
        (lambda: tfc.fft.rfft(tfc.ones(4) * 1j), "real signal"),
        (lambda: tfc.fft.fftn(tfc.ones(4), s=[2, 2], axes=[0]), "2 lengths for 1 axes"),
    ],
)
def test_bad_input_is_named(call, reason):
    with pytest.raises(tfc.Error, match=reason):
        call()
