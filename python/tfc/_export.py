"""Compiling a function without calling it: ahead of time, or to look at what it becomes."""

import inspect
import os
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tfc import _core, _library, _nests
from tfc._signatures import annotations_of, signature_of, spec_of
from tfc._types import Function

Sizes = Mapping[str, int | tuple[int, int] | list[int]]


def _dtype_of_number(kind: Any) -> Any:
    return _library.i64 if kind is int else _library.default_float()


def _entry(name: str, function: Function) -> tuple[Any, ...]:
    """An entry point as the extension module takes it: (name, specs, function of those arguments, file, line)."""
    specs = []
    for parameter, annotation in annotations_of(function).items():
        has_default = signature_of(function).parameters[parameter].default is not inspect.Parameter.empty
        is_number = not has_default and isinstance(annotation, type) and annotation in (int, float)
        if spec := spec_of(parameter, _dtype_of_number(annotation) if is_number else annotation):
            specs.append(spec)
        elif not has_default:
            advice = f"""as in '{parameter}: tfc.f32["n", 3]', or a default"""
            _core.fail(f"to be compiled, {name} needs a type for '{parameter}', {advice}", "ArgumentError")

    def body(*tensors: Any) -> Any:
        bound = signature_of(function).bind_partial()
        bound.arguments.update((spec[0], tensor) for spec, tensor in zip(specs, tensors))
        return function(*bound.args, **bound.kwargs)

    code = getattr(inspect.unwrap(function), "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else (name, 1)
    return name, specs, body, file, line


def _only_state(value: Any, seen: set[int]) -> Any:
    """The variables and optimizers that a value holds, in dicts that keep their paths, or None."""
    if isinstance(value, _core.Variable | _core.Optimizer):
        return value
    if id(value) in seen or isinstance(value, type | types.ModuleType | types.FunctionType):
        return None
    seen.add(id(value))
    parts = _nests.members(value) if isinstance(value, list | tuple | dict) else None
    if parts is None:
        names = _nests.field_names(value.__class__) or getattr(value, "__dict__", ())
        parts = [(name, getattr(value, name, None)) for name in list(names)]
    held = {str(key): _only_state(part, seen) for key, part in parts}
    return {key: part for key, part in held.items() if part is not None} or None


def _state_around(functions: Iterable[Function]) -> dict[str, Any]:
    """All that the functions could capture, by name: their modules' globals, their closures, and a method's `self`."""
    names: dict[str, Any] = {}
    for function in functions:
        plain = inspect.unwrap(function)
        if inspect.isfunction(plain):
            # An underscore starts a notebook's records of earlier results.
            names |= {name: value for name, value in plain.__globals__.items() if not name.startswith("_")}
            names |= inspect.getclosurevars(plain).nonlocals
        if isinstance(function, types.MethodType):
            names["self"] = _nests.unwrapped(function.__self__)
    return names


def _roots(functions: Iterable[Function], state: Mapping[str, Any] | None) -> dict[str, Any]:
    named = _state_around(functions) if state is None else state
    return _only_state(dict(sorted(named.items())), set()) or {}


def save_compiled(
    path: str | os.PathLike[str],
    functions: Function | Iterable[Function] | Mapping[str, Function],
    *,
    target: str = "cpu",
    sizes: Sizes | None = None,
    state: Mapping[str, Any] | None = None,
    weights: str | os.PathLike[str] | None = None,
) -> None:
    """Writes the functions, and their variables as they are now, to an object file and a C header, as `tfc compile`.

    Each parameter needs a default, or an annotation such as `x: tfc.f32["n", 3]`. `sizes` has a likely value or a
    range for named sizes: `{"n": 128, "t": (1, 512)}`. `state` names the variables, which by default have the names
    that the functions' module gives them. `weights` is a .safetensors file for them and the constants.
    """
    if not isinstance(functions, Mapping):
        functions = {function.__name__: function for function in ([functions] if callable(functions) else functions)}
    entries = [_entry(name, function) for name, function in functions.items()]
    roots = _roots(functions.values(), state)
    _core.save_compiled(os.fspath(path), entries, target, dict(sizes or {}), roots, os.fspath(weights or ""))


def emit(function: Function, form: str, *, target: str | None = None, sizes: Sizes | None = None) -> str:
    """An annotated function as "graph", "dot", "fused", "plan", "kernel", "llvm", "asm", "cuda" or "ptx"."""
    target = target or ("cuda" if form in ("cuda", "ptx") else "cpu")
    entry = _entry(function.__name__, function)
    return _core.emit(entry, form, target, dict(sizes or {}), _roots([function], None))


def explain(function: Function, *, target: str = "cpu", sizes: Sizes | None = None) -> str:
    """The kernels of an annotated function: their lines, schedules, bytes and FLOPs, and why values were not fused."""
    return emit(function, "explain", target=target, sizes=sizes)


def runtime_flags() -> list[str]:
    """What a C compiler needs after its sources and the object, to build a program from a compiled object."""
    package = Path(__file__).parent
    return [
        f"-I{package / 'include'}",
        str(package / "lib" / "libtfc_runtime.a"),
        "-lstdc++",
        "-lm",
        "-pthread",
        "-ldl",
    ]
