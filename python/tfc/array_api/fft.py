"""The standard's extension for Fourier transforms."""

import tfc
from tfc import DType, Tensor
from tfc.array_api._devices import placed
from tfc.fft import fft, fftn, fftshift, hfft, ifft, ifftn, ifftshift, ihfft, irfft, irfftn, rfft, rfftn

# fmt: off
__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn", "rfft",
    "rfftfreq", "rfftn",
]
# fmt: on


def fftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """The frequency of each element of `fft`'s result, for samples that lie `d` apart."""
    return placed(tfc.fft.fftfreq(n, d=d, dtype=dtype or tfc.default_float()), device)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """The same for `rfft`."""
    return placed(tfc.fft.rfftfreq(n, d=d, dtype=dtype or tfc.default_float()), device)
