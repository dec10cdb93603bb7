#!/usr/bin/env python3
"""Prints the errors of tfc's FFT beside pocketfft's, which SciPy has, as a table. The package must be importable.

An error is the norm of the difference from a transform in long double, over the result's norm, in units of the dtype's
epsilon. Each figure is the worst over inputs scaled by 1e-20, 1 and 1e20.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

import tfc

LENGTHS = [16, 360, 1009, 4096, 10007, 1 << 20]


def worst_error(transform: Callable[[Any], Any], length: int, dtype: Any) -> float:
    random = np.random.default_rng(length)
    shape = (max(4096 // length, 1), length)
    errors = []
    for scale in (1e-20, 1, 1e20):
        z = ((random.normal(size=shape) + 1j * random.normal(size=shape)) * scale).astype(dtype)
        exact = scipy.fft.fft(z.astype(np.clongdouble))
        errors.append(np.linalg.norm(np.asarray(transform(z)) - exact) / np.linalg.norm(exact))
    return float(max(errors) / np.finfo(dtype).eps)


print("| Length |", " | ".join(f"{length:,}" for length in LENGTHS), "|")
print("|---" * (len(LENGTHS) + 1) + "|")
for name, dtype in (("c64", np.complex64), ("c128", np.complex128)):
    cells = [f"{worst_error(tfc.fft.fft, n, dtype):.1f}; {worst_error(scipy.fft.fft, n, dtype):.1f}" for n in LENGTHS]
    print(f"| `{name}` |", " | ".join(cells), "|")
