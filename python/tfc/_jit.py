"""`jit` and `script`."""

import copy
import functools
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar, cast, overload

from tfc import _checks, _core, _library, _nests, _prepare
from tfc._nests import Static
from tfc._prepare import Arguments, Keywords
from tfc._signatures import annotations_of, signature_of, spec_of, static

P = ParamSpec("P")
R = TypeVar("R")


class Jitted(_core.Compiled):
    """A function that is traced at its first call, and compiled."""

    def __init__(self, function: Callable[..., Any], body: Callable[..., Any]) -> None:
        """`body` is what runs in place of `function`."""
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._body = body
        self._signature = signature_of(function)
        specs = (spec_of(name, annotation) for name, annotation in annotations_of(function).items())
        self._specs = [spec for spec in specs if spec]
        self._is_method = False

    def __set_name__(self, owner: type, name: str) -> None:
        self._is_method = True

    def __repr__(self) -> str:
        return f"<compiled {getattr(self, '__qualname__', 'function')}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return types.MethodType(self, _as_self(instance))

    def prepare(self, /, *examples: Any, **sizes: Any) -> None:
        """Compiles for ranges of the named sizes, as in `f.prepare(n=[1, 64])`, so that no later call has to.

        A parameter without a type or a default needs an example, by position or by keyword. So does a method's `self`.
        """
        if self._is_method and examples:
            examples = (_as_self(examples[0]), *examples[1:])
        arguments, keywords, declared, ranges = _prepare.example_call(self._function, examples, sizes)
        self._prepare(*self._marked(arguments, keywords), declared, ranges)

    def _marked(self, arguments: Arguments, keywords: Keywords) -> tuple[Arguments, Keywords]:
        """The same arguments, with each static one wrapped in `Static`. This class has none."""
        return arguments, keywords

    def _by_position(self, arguments: Arguments, keywords: Keywords) -> tuple[Arguments, Keywords]:
        bound = self._signature.bind(*arguments, **keywords)
        return bound.args, bound.kwargs

    def __reduce__(self) -> str:
        # As for a plain function, by its name.
        return str(getattr(self, "__qualname__", ""))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # A function is its own copy, but a copy of a model needs its own method.
        function = copy.deepcopy(self._function, memo)
        return self if function is self._function else self._remake(function)

    def _remake(self, function: Callable[..., Any]) -> "Jitted":
        return Jitted(function, function)

    def _trace(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Runs the function for a new trace. The extension module calls it."""
        given = (arguments, keywords)
        _checks.check_arguments(given)
        # A trace that was made for one object is of no use once that object is gone.
        for leaf in map(_nests.unwrapped, _nests.leaves(given)):
            owner = getattr(leaf, "__self__", leaf) if isinstance(leaf, types.MethodType) else leaf
            if type(owner).__weakrefoffset__ and not isinstance(owner, _core.Object):
                weakref.finalize(owner, _note_dead_trace, weakref.ref(self))
        fields = _checks.fields_in(given)
        result = self._inline(*arguments, **keywords)
        _checks.check_results(result)
        _checks.check_unchanged(fields, result)
        return result

    def _inline(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Runs the function inside the open trace, once its arguments have been checked against their annotations."""
        arguments = tuple(map(_nests.unwrapped, arguments))
        keywords = {name: _nests.unwrapped(value) for name, value in keywords.items()}
        if not self._specs:
            return self._body(*arguments, **keywords)
        bound = self._signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        specs = [spec for spec in self._specs if bound.arguments[spec[0]] is not None]
        conformed = _core.conform([bound.arguments[name] for name, *_ in specs], specs)
        for (name, *_), tensor in zip(specs, conformed):
            if not isinstance(bound.arguments[name], _core.Variable):
                bound.arguments[name] = tensor
        return self._body(*bound.args, **bound.kwargs)


class _JittedWithStatics(Jitted):
    def __init__(self, function: Callable[..., Any], body: Callable[..., Any], statics: set[int | str]) -> None:
        """`statics` has both the positions and the names of those parameters."""
        super().__init__(function, body)
        self._statics = statics

    def _remake(self, function: Callable[..., Any]) -> Jitted:
        return _JittedWithStatics(function, function, self._statics)

    def _marked(self, arguments: Arguments, keywords: Keywords) -> tuple[Arguments, Keywords]:
        arguments = tuple(_as_static(value) if i in self._statics else value for i, value in enumerate(arguments))
        keywords = {name: _as_static(value) if name in self._statics else value for name, value in keywords.items()}
        return arguments, keywords

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        arguments, keywords = self._marked(arguments, keywords)
        return super().__call__(*arguments, **keywords)


def _as_self(instance: Any) -> Any:
    """A method's object is static, unless it is a dataclass or named tuple, whose fields are traced."""
    kind: type = type(instance)
    return _nests.Self(instance) if _nests.field_names(kind) is None else instance


def _as_static(value: Any) -> Static:
    if not _library.is_tracing():
        _checks.check_static(value)
    return value if isinstance(value, Static) else Static(value)


def _note_dead_trace(function: "weakref.ref[Jitted]") -> None:
    if alive := function():
        alive._note_dead_trace()


def _static_parameters(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[int | str]:
    """The static parameters, by position and by name, since a call may pass one in either way."""
    parameters = list(signature_of(function).parameters.values())
    plain = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    kinds = {p.kind.name for p in parameters}
    positions = {n + len(plain) if n < 0 else n for n in ([numbers] if isinstance(numbers, int) else numbers)}
    named = {names} if isinstance(names, str) else set(names)
    named |= {name for name, annotation in annotations_of(function).items() if annotation is static}

    unknown: set[int | str] = set()
    if "VAR_POSITIONAL" not in kinds:
        unknown |= positions - set(range(len(plain)))
    if "VAR_KEYWORD" not in kinds:
        unknown |= named - {p.name for p in parameters}
    if unknown:
        _core.fail(f"the function has no parameter {unknown.pop()!r} to make static", "ArgumentError")
    both = [(i, name) for i, name in enumerate(plain) if i in positions or name in named]
    return {*positions, *named, *(i for i, _ in both), *(name for _, name in both)}


def _compiled(
    function: Callable[..., Any], body: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> Jitted:
    statics = _static_parameters(function, numbers, names)
    return _JittedWithStatics(function, body, statics) if statics else Jitted(function, body)


@overload
def jit(
    f: Callable[P, R], *, static_argnums: int | Iterable[int] = (), static_argnames: str | Iterable[str] = ()
) -> Callable[P, R]: ...
@overload
def jit(
    *, static_argnums: int | Iterable[int] = (), static_argnames: str | Iterable[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def jit(f: Any = None, *, static_argnums: Any = (), static_argnames: Any = ()) -> Any:
    """A function like f that is traced at its first call, and compiled. One trace serves all sizes.

    Tensors and numbers among the arguments are traced, in any nest of tuples, lists, dicts and dataclasses. Strings,
    bools, functions and static arguments belong to the signature. Variables that f uses are read and assigned at each
    call, and all else that it captures is frozen.
    """
    if f is None:
        return functools.partial(jit, static_argnums=static_argnums, static_argnames=static_argnames)
    if not callable(f):
        _core.fail(f"jit needs a function, but got a {type(f).__name__}", "ArgumentError")
    return _compiled(f, f, static_argnums, static_argnames)


@overload
def script(
    f: Callable[P, R], *, static_argnums: int | Iterable[int] = (), static_argnames: str | Iterable[str] = ()
) -> Callable[P, R]: ...
@overload
def script(
    *, static_argnums: int | Iterable[int] = (), static_argnames: str | Iterable[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def script(f: Any = None, *, static_argnums: Any = (), static_argnames: Any = ()) -> Any:
    """Like `jit`, but `if`, `while`, `for` and `with tfc.kernel(...)` also take traced values.

    The script evaluator runs the function's source, with the functions that are defined inside it.
    """
    from tfc._source import evaluated

    if f is None:
        return functools.partial(script, static_argnums=static_argnums, static_argnames=static_argnames)
    return _compiled(f, evaluated(cast(types.FunctionType, f)), static_argnums, static_argnames)
