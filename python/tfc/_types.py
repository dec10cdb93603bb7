"""The names of types that the table of bindings uses."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from tfc._core import DType, Jagged, Tensor


class ForeignArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


TensorLike: TypeAlias = Tensor | Jagged | ForeignArray | complex | Sequence[Any]
# Inside a compiled function, a size is a traced value.
Integer: TypeAlias = int | Tensor
Integers: TypeAlias = Integer | Sequence[Integer]
DTypeLike: TypeAlias = DType | str | type
Function: TypeAlias = Callable[..., Any]
# Tensors in tuples, lists, dicts and dataclasses.
Nest: TypeAlias = Any
