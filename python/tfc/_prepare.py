"""The call that `prepare` traces: which keywords are ranges, and which arguments have examples."""

import inspect
from typing import Any

from tfc import _core, _library
from tfc._signatures import annotations_of, signature_of, spec_of
from tfc._types import Function

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_STAND_IN = 0  # Holds the place of an argument that has a type but no example.


def _specs_of(function: Function) -> dict[str, Any]:
    """A parameter annotated `int` or `float` is a plain number."""
    numbers = {int: _library.i64, float: _library.default_float()}
    specs = {
        name: spec_of(name, numbers.get(annotation) if isinstance(annotation, type) else annotation)
        for name, annotation in annotations_of(function).items()
    }
    return {name: spec for name, spec in specs.items() if spec}


def _size_names(specs: dict[str, Any]) -> set[str]:
    """The names that may be given a range: those of axes, and those of integer parameters."""
    axes = {size for _, _, sizes in specs.values() for size in sizes if isinstance(size, str)}
    return axes | {name for name, dtype, sizes in specs.values() if not sizes and str(dtype).startswith(("i", "u"))}


def example_call(
    function: Function, examples: Arguments, keywords: Keywords
) -> tuple[Arguments, Keywords, list[tuple[Any, bool]], Keywords]:
    """The call's arguments and keywords, for each of them its spec and whether it is an example, and the ranges."""
    signature, specs = signature_of(function), _specs_of(function)
    example_names = signature.parameters.keys() - _size_names(specs)
    ranges = {name: value for name, value in keywords.items() if name not in example_names}
    bound = signature.bind_partial(*examples, **{name: keywords[name] for name in keywords if name not in ranges})

    missing = set()
    for name, parameter in signature.parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        keeps_default = parameter.default is not inspect.Parameter.empty and not (name in specs and name in ranges)
        if name in bound.arguments or is_variadic or keeps_default:
            continue
        if name not in specs:
            advice = f"""an example of '{name}', or a type for it, as in '{name}: tfc.f32["n", 3]'"""
            _core.fail(f"to be prepared, the function needs {advice}", "ArgumentError")
        bound.arguments[name] = _STAND_IN
        missing.add(name)

    by_position = list(signature.parameters)[: len(bound.args)]
    by_position += [""] * (len(bound.args) - len(by_position))
    declared = [(specs.get(name), name not in missing) for name in [*by_position, *bound.kwargs]]
    return bound.args, bound.kwargs, declared, ranges
