"""Objects that tfc cannot see into are refused where that would give a wrong result."""

import enum
import functools
import inspect
from typing import Any

from tfc import _core, _foreign, _nests

_PLAIN = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    slice,
    type(...),
    enum.Enum,
    _core.Object,
    _core.DType,
    _nests.Static,
)


def _is_plain(leaf: Any) -> bool:
    """Whether tfc knows all that the leaf holds: it is a function, a simple value, an array or a dtype."""
    is_function = inspect.isroutine(leaf) or isinstance(leaf, type) or type(leaf).__name__ == "ufunc"
    if is_function or isinstance(leaf, _PLAIN):
        return True
    is_convertible = _foreign.converted(leaf) is not leaf
    return is_convertible or bool(_foreign.dtype_of(leaf))


def _refuse(what: str, leaf: Any, advice: str) -> None:
    _core.fail(f"{what} a {type(leaf).__name__}; {advice}", "ArgumentError")


def check_arguments(nest: Any) -> None:
    """An object's attributes would be frozen in the trace, and a later change to them would go unseen."""
    for leaf in _nests.leaves(nest):
        if not _is_plain(leaf) and not isinstance(leaf, functools.partial):
            advice = "make it a dataclass, or annotate the parameter with tfc.static"
            _refuse("a compiled function cannot trace", leaf, advice)


def check_results(nest: Any) -> None:
    for leaf in _nests.leaves(nest):
        if not _is_plain(leaf):
            _refuse("a compiled function cannot return", leaf, "return tensors in tuples, lists, dicts or dataclasses")


def check_transformed(nest: Any) -> None:
    """An object would pass through a transform as it is, and so come back as its own gradient."""
    for leaf in _nests.leaves(nest):
        if not _is_plain(leaf):
            _refuse("a transform cannot reach the tensors in", leaf, "make it a dataclass, or a dict")


def check_static(nest: Any) -> None:
    for leaf in _nests.leaves(nest):
        if isinstance(_foreign.converted(leaf), _core.Tensor):
            _core.fail("a static argument cannot hold a tensor; pass that as a plain argument", "ArgumentError")


Fields = list[tuple[Any, list[Any]]]


def _fields_of(record: Any) -> list[Any]:
    return [getattr(record, name) for name in _nests.field_names(record.__class__) or ()]


def fields_in(nest: Any) -> Fields:
    """Each dataclass in the nest, with what it holds now."""
    found = [(nest, _fields_of(nest))] if _nests.field_names(nest.__class__) else []
    return found + [entry for _, part in _nests.members(nest) or () for entry in fields_in(part)]


def check_unchanged(before: Fields, result: Any) -> None:
    """A function gets a copy of a dataclass, so its caller sees a change only if it is returned."""
    returned = {id(leaf) for leaf in _nests.leaves(result)}
    for record, fields in before:
        for old, new in zip(fields, _fields_of(record)):
            if old is not new and not returned & {id(leaf) for leaf in _nests.leaves(new)}:
                _refuse("the caller would not see this change to", record, "return it, or make the field a variable")
