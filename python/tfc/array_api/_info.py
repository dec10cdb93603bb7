"""What the namespace supports."""

from typing import Any

import tfc
from tfc import DType
from tfc._foreign import LONG_NAMES
from tfc.array_api._devices import gpus

# The standard has no floats of 16 bits.
_STANDARD_DTYPES = {name: dtype for name, dtype in LONG_NAMES.items() if dtype not in (tfc.f16, tfc.bf16)}
_MOST_AXES = 32


class NamespaceInfo:
    """Every device has the same dtypes and defaults."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _MOST_AXES}

    def default_device(self) -> str:
        return tfc.default_device()

    def devices(self) -> list[str]:
        """The CPU and the GPUs. `interp` and `sim` are for debugging, and are listed only as the default."""
        return list(dict.fromkeys(["cpu", *gpus(), self.default_device()]))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        real = tfc.default_float()
        of_complex = tfc.c128 if real is tfc.f64 else tfc.c64
        return {"real floating": real, "complex floating": of_complex, "integral": tfc.i64, "indexing": tfc.i64}

    def dtypes(self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        return {name: dtype for name, dtype in _STANDARD_DTYPES.items() if kind is None or tfc.isdtype(dtype, kind)}


def __array_namespace_info__() -> NamespaceInfo:
    """The namespace's capabilities, devices and dtypes."""
    return NamespaceInfo()
