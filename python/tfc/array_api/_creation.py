"""Functions that make arrays."""

from typing import Any

import tfc
from tfc import DType, Tensor, _core
from tfc.array_api._devices import copied, placed

Shape = int | tuple[int, ...]

_PAST_ANY_SIZE = 1 << 62


def _converted(x: Tensor, dtype: DType | None, device: str | None, copy: bool | None) -> Tensor:
    changes_dtype = dtype is not None and dtype != x.dtype
    if copy is False and changes_dtype:
        raise ValueError(f"an array of {x.dtype} cannot become {dtype} without a copy")
    result = placed(x.astype(dtype) if dtype is not None and changes_dtype else x, device)
    if copy is False and result.device != x.device:
        raise ValueError(f"an array on {x.device} cannot move to {device} without a copy")
    return copied(result) if copy and not changes_dtype else result


def _from_numpy(obj: Any, copy: bool | None) -> Tensor:
    # Elsewhere in tfc a scalar of NumPy's is a plain number. As an array it keeps its dtype.
    array = obj.__array__()
    if copy is False and _core.from_buffer(array) is None:
        raise ValueError(f"memory that is not aligned, or holds {array.dtype}, cannot become an array without a copy")
    return tfc.asarray(array)


def asarray(obj: Any, /, *, dtype: DType | None = None, device: str | None = None, copy: bool | None = None) -> Tensor:
    """An array of a number, nested sequences, a buffer or another array, whose memory it shares if it can."""
    if isinstance(obj, Tensor):
        return _converted(obj, dtype, device, copy)
    if hasattr(obj, "__array_interface__") and hasattr(obj, "__array__"):
        return _converted(_from_numpy(obj, copy), dtype, device, copy)
    if not isinstance(obj, int | float | complex | list | tuple | range):
        return _converted(tfc.asarray(obj), dtype, device, copy)
    if copy is False:
        raise ValueError(f"a Python {type(obj).__name__} cannot become an array without a copy")
    return placed(tfc.asarray(obj, dtype), device)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """An array on the memory of any object that has `__dlpack__`."""
    return _converted(tfc.from_dlpack(x), None, device, copy)


def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: str | None = None) -> Tensor:
    """The values in another dtype. Without `copy`, it is x itself if nothing changes."""
    return _converted(x, dtype, device, True if copy else None)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: str | None = None,
) -> Tensor:
    """Evenly stepped values from start, or 0, up to stop."""
    return placed(tfc.arange(start, stop, step, dtype), device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Tensor:
    """Evenly spaced values from start to stop."""
    dtype = dtype or tfc.result_type(start, stop, 1.0)
    return placed(tfc.linspace(start, stop, num, endpoint=endpoint, dtype=dtype), device)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DType | None = None, device: str | None = None
) -> Tensor:
    """Ones on diagonal k, and zeros elsewhere."""
    diagonal = max(-_PAST_ANY_SIZE, min(k, _PAST_ANY_SIZE))  # Python's integers have no bound, and tfc's have.
    return placed(tfc.eye(n_rows, n_cols, diagonal, dtype), device)


def empty(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """Unwritten memory."""
    return placed(tfc.empty(shape, dtype), device)


def zeros(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """An array of zeros."""
    return placed(tfc.zeros(shape, dtype), device)


def ones(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """An array of ones."""
    return placed(tfc.ones(shape, dtype), device)


def full(shape: Shape, fill_value: complex, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """An array of one value."""
    return placed(tfc.full(shape, fill_value, dtype), device)


def empty_like(x: Tensor, /, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """Unwritten memory in the shape of x."""
    return placed(tfc.empty_like(x, dtype), device)


def zeros_like(x: Tensor, /, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """Zeros in the shape of x."""
    return placed(tfc.zeros_like(x, dtype), device)


def ones_like(x: Tensor, /, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """Ones in the shape of x."""
    return placed(tfc.ones_like(x, dtype), device)


def full_like(x: Tensor, /, fill_value: float, *, dtype: DType | None = None, device: str | None = None) -> Tensor:
    """One value in the shape of x."""
    return placed(tfc.full_like(x, fill_value, dtype), device)
