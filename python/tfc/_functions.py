"""The library's functions that take another form in Python than their rows do."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

from tfc import _core, _errors, _library
from tfc._core import Tensor
from tfc._types import DTypeLike, Function, Integers, TensorLike


def _transformed(transform: Callable[..., Any], f: Function, *options: Any) -> Function:
    """A plain Python function, which has f's name, serves as a method, and lets the collector see what it holds."""
    transform(f, *options)  # Wrong options fail here, and not at the first call.

    @functools.wraps(f, updated=())
    def function(*arguments: Any, **keywords: Any) -> Any:
        return transform(f, *options)(*arguments, **keywords)

    return function


def grad(f: Any, argnums: Any = 0) -> Any:
    """A function that gives the gradient of f for those arguments, in their form.

    Inside a compiled function, `grad(y, x)` is the gradient of `sum(y)` for a nest `x`.
    """
    return _transformed(_library.grad, f, argnums) if callable(f) else _library.grad(f, argnums)


def value_and_grad(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's result, and the gradient of its first tensor."""
    return _transformed(_library.value_and_grad, f, argnums)


def jacfwd(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's Jacobian by forward mode, with the result's axes first."""
    return _transformed(_library.jacfwd, f, argnums)


def jacrev(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's Jacobian by reverse mode, with the result's axes first."""
    return _transformed(_library.jacrev, f, argnums)


def hessian(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's second derivatives."""
    return _transformed(_library.hessian, f, argnums)


def vmap(f: Function, in_axes: int | Iterable[int | None] | None = 0, out_axis: int = 0) -> Function:
    """A function that applies f to each slice of its arguments. An axis of None passes one whole."""
    return _transformed(_library.vmap, f, in_axes, out_axis)


def checkpoint(f: Function) -> Function:
    """A function like f whose gradient computes f's intermediate values again."""
    return _transformed(_library.checkpoint, f)


def custom_grad(f: Function, rule: Function) -> Function:
    """A function like f, with `rule(arguments, result, cotangent)` giving each argument's cotangent."""
    return _transformed(_library.custom_grad, f, rule)


def custom_jvp(f: Function, rule: Function) -> Function:
    """A function like f, with `rule(arguments, result, tangents)` giving the result's tangent, for both modes."""
    return _transformed(_library.custom_jvp, f, rule)


def array(values: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor on the default device, of a number, nested lists or a copy of an array. `asarray` shares memory."""
    made = _library.array(values, dtype)
    if made.is_traced or _library.is_tracing():
        return made
    return _core.owned(made.to(_library.default_device()), False)


def donate(x: TensorLike) -> Tensor:
    """Lets the next compiled function that takes x overwrite its memory. After that call, x cannot be used."""
    return _core.donate(x)


def load_script(path: str | os.PathLike[str], arguments: Iterable[str] = ()) -> Any:
    """Runs a .tfc file, and gives an object with its names. `arguments` are the script's `args`."""
    return _core.load_script(os.fspath(path), list(arguments))


def set_warning_handler(handler: _errors.WarningHandler | None) -> None:
    """Sends the text of each warning to a function, or with None to Python's `warnings`."""
    if handler is None:
        _core.set_warning_handler(_errors.as_python_warning)
    else:
        _core.set_warning_handler(lambda text, filename, line: handler(text))


def torch_op(f: Function, *, name: str | None = None, results: int | None = None) -> Any:
    """Registers f as a PyTorch op with its gradient, and gives the op.

    A parameter is a tensor, unless its annotation or default is an int, float, bool or str. For several results,
    annotate f with a tuple of them, or give their number.
    """
    from tfc._torch import make_op

    return make_op(f, name, results)
