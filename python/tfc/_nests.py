"""Which objects are nests of tensors, and how the others join a function's signature."""

import dataclasses
import functools
import itertools
import types
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any


class Static:
    """Hides a value from tracing. It belongs to the signature, so each value has a trace of its own."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Self(Static):
    """The object of a method. It has traces of its own, even if it equals another."""


def unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, Static) else value


# The cache also keeps each type alive, which the extension module counts on.
@functools.cache
def field_names(kind: type) -> tuple[str, ...] | None:
    """None unless the type is a dataclass or a named tuple."""
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


@functools.cache
def _static_fields(kind: type) -> frozenset[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return frozenset(field.name for field in fields if field.metadata.get("static"))


def field_values(record: Any) -> list[Any]:
    kind: type = type(record)
    static = _static_fields(kind)
    names = field_names(kind) or ()
    others = getattr(record, "__dict__", {}).keys() - names
    lost = sorted(name for name in others if not isinstance(getattr(kind, name, None), functools.cached_property))
    if lost:
        raise TypeError(f"{kind.__name__} passes through tfc as its fields do, so '{lost[0]}' must be a field too")
    return [Static(getattr(record, name)) if name in static else getattr(record, name) for name in names]


def with_fields(kind: Any, values: Sequence[Any]) -> Any:
    if issubclass(kind, tuple):
        return tuple.__new__(kind, values)
    # The constructor may check or change its arguments, which are now traced values or gradients.
    record: Any = object.__new__(kind)
    for name, value in zip(field_names(kind) or (), values):
        object.__setattr__(record, name, unwrapped(value))
    return record


def members(value: Any) -> list[tuple[Any, Any]] | None:
    """The keys and parts of a nest, or None for a leaf."""
    kind: type = type(value)
    if (names := field_names(kind)) is not None:
        return list(zip(names, field_values(value)))
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list | tuple) else None


def leaves(nest: Any) -> Iterator[Any]:
    parts = members(nest)
    if parts is None:
        yield nest
    for _, part in parts or ():
        yield from leaves(part)


_serials = itertools.count()
_by_address: dict[int, int] = {}
_by_value: dict[Hashable, tuple[int, Any]] = {}


def _serial_of(value: Any) -> Hashable:
    """A key for this very object. It keeps the object alive only if that takes no weak references."""
    if not type(value).__weakrefoffset__:
        return "kept", _by_value.setdefault(id(value), (next(_serials), value))[0]
    if id(value) not in _by_address:
        _by_address[id(value)] = next(_serials)
        weakref.finalize(value, _by_address.pop, id(value), None)
    return _by_address[id(value)]


def _identity_of(value: Any) -> Hashable:
    """A key that is equal only for values that give the same trace. It tells 1 from 1.0, and 0.0 from -0.0."""
    if isinstance(value, Self):
        return _serial_of(value.value)
    value = unwrapped(value)
    kind: type = type(value)
    if isinstance(value, float):
        return kind, value.hex()
    if (parts := members(value)) is not None:
        return kind, tuple((_identity_of(key), _identity_of(part)) for key, part in parts)
    if isinstance(value, set):
        return kind, frozenset(map(_identity_of, value))
    if isinstance(value, types.MethodType):
        return _identity_of(value.__func__), _serial_of(value.__self__)
    if kind.__hash__ is object.__hash__:
        return _serial_of(value)
    return (kind, value) if isinstance(value, Hashable) else _serial_of(value)


def static_key(value: Any) -> int:
    """A number that is the same for values which may share a trace, and never serves another."""
    identity = _identity_of(value)
    if isinstance(identity, int):
        return identity
    return _by_value.setdefault(identity, (next(_serials), None))[0]


def next_item(iterator: Iterator[Any]) -> tuple[Any] | None:
    """The next item in a tuple, or None at the end. The tuple tells an item that is None from the end."""
    return next(((item,) for item in iterator), None)
