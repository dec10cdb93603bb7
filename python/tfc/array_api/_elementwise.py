"""Elementwise functions whose results differ from tfc's own."""

import tfc
from tfc import Tensor


def pow(x1: Tensor | float, x2: Tensor | float, /) -> Tensor:
    """x1 to the power x2, with C's results for zeros and infinities."""
    if isinstance(x2, float) and not x2.is_integer():
        # For a plain number such as 0.5, tfc takes a root, which gives NaN for -inf and keeps the sign of -0.
        x2 = tfc.full_like(x1, x2, tfc.result_type(x1, x2))
    return tfc.pow(x1, x2)


def clip(x: Tensor, /, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """x, kept within the bounds. It keeps its dtype, whatever theirs are."""
    return tfc.clip(x, min, max).astype(x.dtype)
