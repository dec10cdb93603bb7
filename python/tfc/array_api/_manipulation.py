"""Rearrangements whose defaults, keywords or exceptions differ from tfc's own."""

import tfc
from tfc import Tensor, _core
from tfc.array_api._devices import copied


def expand_dims(x: Tensor, /, axis: int) -> Tensor:
    """Adds an axis of size 1."""
    if not -x.ndim - 1 <= axis <= x.ndim:
        raise IndexError(f"expand_dims got axis {axis} for an array of {x.ndim} axes")
    return tfc.expand_dims(x, axis)


def squeeze(x: Tensor, /, axis: int | tuple[int, ...]) -> Tensor:
    """Drops these axes, which must have size 1."""
    try:
        return tfc.squeeze(x, axis)
    except tfc.Error as error:
        raise ValueError(str(error)) from None


def reshape(x: Tensor, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1."""
    result = tfc.reshape(x, shape)
    if copy is False and not x.is_traced and not _core.shares_memory(x, result):
        raise ValueError(f"this array cannot take the shape {shape} without a copy")
    return copied(result) if copy else result


def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeats each element, or each slice along an axis."""
    return tfc.repeat(x, repeats, axis)


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The slices at these positions. Only a vector needs no axis."""
    if axis is None and x.ndim != 1:
        raise ValueError(f"take needs an axis for an array of {x.ndim} axes")
    return tfc.take(x, indices, axis or 0)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis."""
    return tuple(tfc.unstack(x, axis))
