"""The library's functions that take another form in Python than their rows do."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

from tfc import _checks, _core, _errors, _library
from tfc._core import Tensor
from tfc._types import DTypeLike, Function, Integers, Nest, TensorLike


def _transformed(transform: Callable[..., Any], f: Function, *options: Any, chosen: Any = ()) -> Function:
    """`transform(f, *options)` as a plain Python function.

    Unlike the library's own result, that has f's name, can serve as a method, and lets the collector see what it holds.

    `chosen` has the positions of the arguments that the transform works on, or is a function that tells them.
    """
    transform(f, *options)  # Wrong options fail here, and not at the first call.
    positions = [chosen] if isinstance(chosen, int) else chosen

    def is_chosen(position: int, count: int) -> bool:
        if callable(positions):
            return bool(positions(position))
        return bool({position, position - count} & {*positions})  # A negative position counts from the end.

    @functools.wraps(f, updated=())
    def function(*arguments: Any, **keywords: Any) -> Any:
        for i, argument in enumerate(arguments):
            if is_chosen(i, len(arguments)):
                _checks.check_transformed(argument)
        return transform(f, *options)(*arguments, **keywords)

    return function


def grad(f: Any, argnums: Any = 0) -> Any:
    """A function that gives the gradient of f for those arguments, in their form.

    Inside a compiled function, `grad(y, x)` is the gradient of `sum(y)` for a nest `x`.
    """
    if callable(f):
        return _transformed(_library.grad, f, argnums, chosen=argnums)
    _checks.check_transformed(argnums)
    return _library.grad(f, argnums)


def vjp(f: Function, x: Nest, cotangent: Nest) -> tuple[Any, Any]:
    """f(x), and the cotangent of x for this one of f(x). A tuple x holds several arguments."""
    _checks.check_transformed(x)
    return _library.vjp(f, x, cotangent)


def jvp(f: Function, x: Nest, tangent: Nest) -> tuple[Any, Any]:
    """f(x), and its derivative along the tangent. A tuple x holds several arguments."""
    _checks.check_transformed(x)
    return _library.jvp(f, x, tangent)


def value_and_grad(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's result, and the gradient of its first tensor."""
    return _transformed(_library.value_and_grad, f, argnums, chosen=argnums)


def jacfwd(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's Jacobian by forward mode, with the result's axes first."""
    return _transformed(_library.jacfwd, f, argnums, chosen=argnums)


def jacrev(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's Jacobian by reverse mode, with the result's axes first."""
    return _transformed(_library.jacrev, f, argnums, chosen=argnums)


def hessian(f: Function, argnums: Integers = 0) -> Function:
    """A function that gives f's second derivatives."""
    return _transformed(_library.hessian, f, argnums, chosen=argnums)


def vmap(f: Function, in_axes: Nest = 0, out_axis: int = 0) -> Function:
    """A function that applies f to each slice of its arguments. An axis of None passes one whole."""

    def is_mapped(position: int) -> bool:
        if not isinstance(in_axes, list | tuple):
            return True
        # A slice, since too few axes are for the library to report.
        return in_axes[position : position + 1] not in ([None], (None,))

    return _transformed(_library.vmap, f, in_axes, out_axis, chosen=is_mapped)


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


def torch_op(f: Function | None = None, *, name: str | None = None, results: int | None = None) -> Any:
    """Registers f as a PyTorch op with its gradient, and gives the op.

    A parameter is a tensor, unless its annotation or default is an int, float, bool or str. For several results,
    annotate f with a tuple of them, or give their number.
    """
    from tfc._torch import make_op

    return functools.partial(torch_op, name=name, results=results) if f is None else make_op(f, name, results)
