"""Functions of tfc as PyTorch's ops."""

import collections
import functools
import inspect
import math
import operator
import re
import typing
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tfc import _core, _foreign, _library
from tfc._jit import jit
from tfc._signatures import annotations_of, resolved, signature_of, static
from tfc._types import Function

_SCHEMA_TYPES = {int: "SymInt", float: "float", bool: "bool", str: "str"}
_STATIC_INTEGER = "int"

# PyTorch drops an op's kernels when their library goes.
_ops = torch.library.Library("tfc", "FRAGMENT")
_name_uses: collections.Counter[str] = collections.Counter()


def torch_dtype(dtype: _core.DType) -> torch.dtype:
    return getattr(torch, next(name for name, known in _foreign.LONG_NAMES.items() if known is dtype))


def current_stream(index: int) -> int:
    # The public call makes a Stream object, which takes as long as a launch. PyTorch's own compiler uses this one.
    return torch._C._cuda_getCurrentRawStream(index)


class _Parameter(typing.NamedTuple):
    name: str
    type: str
    default: Any = inspect.Parameter.empty

    def declaration(self) -> str:
        return f"{self.type} {self.name}" + ("" if self.default is inspect.Parameter.empty else f"={self.default!r}")


def _fits_schema(default: Any) -> bool:
    return type(default) in _SCHEMA_TYPES and (not isinstance(default, float) or math.isfinite(default))


def _schema_type(annotation: Any, default: Any) -> str:
    """A parameter's type in the op's schema. Where the annotation does not tell it, the default does."""
    if isinstance(annotation, _core.DType):
        if annotation is _library.bool:
            return "bool"
        return "float" if "f" in annotation.name else "SymInt"
    is_plain = isinstance(annotation, type) and annotation in _SCHEMA_TYPES
    kind = _SCHEMA_TYPES.get(annotation if is_plain else type(default), "Tensor")
    return _STATIC_INTEGER if annotation is static and kind in ("Tensor", "SymInt") else kind


def _parameters_of(function: Function) -> list[_Parameter]:
    parameters = []
    for name, annotation in annotations_of(function).items():
        parameter = signature_of(function).parameters[name]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            _core.fail(f"an op has a fixed list of parameters, so it cannot take '{parameter}'", "ArgumentError")
        if type(None) in typing.get_args(annotation):
            annotation = typing.get_args(annotation)[0]
        if parameter.default not in (parameter.empty, None) and not _fits_schema(parameter.default):
            _core.fail(
                f"an op's default must be None, a finite number, a bool or a str, but got '{parameter}'",
                "ArgumentError",
            )
        kind = _schema_type(annotation, parameter.default)
        parameters.append(_Parameter(name, f"{kind}?" if parameter.default is None else kind, parameter.default))
    return parameters


def _result_count(function: Function) -> int:
    annotation = resolved(signature_of(function).return_annotation, function)
    return len(typing.get_args(annotation)) if typing.get_origin(annotation) is tuple else 1


def _evaluate(size: Any, symbols: dict[int, Any]) -> Any:
    """A size of tfc's, as `result_types` gives it, on PyTorch's symbolic integers."""
    if isinstance(size, int):
        return size
    if size[0] == "symbol":
        if size[1] not in symbols:  # Data decide it.
            symbols[size[1]] = torch.library.get_ctx().new_dynamic_size()
        return symbols[size[1]]
    others = {"div": operator.floordiv, "min": torch.sym_min, "max": torch.sym_max}
    operation: Callable[[Any, Any], Any] = others.get(size[0]) or getattr(operator, size[0])
    return operation(_evaluate(size[1], symbols), _evaluate(size[2], symbols))


def _example(value: Any) -> Any:
    """Its value in the call that PyTorch is compiling, with no guard on that."""
    if not isinstance(value, torch.SymInt | torch.SymFloat):
        return value
    likely_size = 64  # For one that data decide.
    return likely_size if value.node.hint is None else value.node.hint


class _Op:
    """Registers a function from tensors and numbers to a tuple of tensors."""

    def __init__(self, name: str, function: Function, parameters: list[_Parameter], result_count: int) -> None:
        _name_uses[name] += 1
        self.name = name if _name_uses[name] == 1 else f"{name}__{_name_uses[name]}"
        self.function = function
        self.parameters = parameters
        self.result_count = result_count
        self.backward_ops: dict[tuple[tuple[int, ...], tuple[int, ...]], _Op] = {}

        declarations = ", ".join(parameter.declaration() for parameter in parameters)
        _ops.define(f"{self.name}({declarations}) -> ({', '.join(['Tensor'] * result_count)})")
        self.overload = getattr(torch.ops.tfc, self.name).default
        statics = [i for i, parameter in enumerate(parameters) if parameter.type == _STATIC_INTEGER]
        self.kernel = functools.partial(_core.run_torch_op, jit(self.traced, static_argnums=statics))
        _ops.impl(self.name, self.kernel, "CPU")
        _ops.impl(self.name, self.kernel, "CUDA")
        _ops.impl(self.name, self.autograd_kernel(), "Autograd", with_keyset=True)
        torch.library.register_fake(self.overload, self.fake, lib=_ops)

    def filled(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """PyTorch leaves out the last arguments if they have their defaults."""
        return (*arguments, *(parameter.default for parameter in self.parameters[len(arguments) :]))

    def traced(self, *arguments: Any) -> tuple[Any, ...]:
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            _core.fail(f"call {self.name} once with such arguments before capturing it in a CUDA graph", "Error")
        results = self.function(*self.filled(arguments))
        if _core.trace_uses_variables():
            # PyTorch may repeat, drop or reorder a call, and the gradient runs the function again.
            advice = "pass each tensor as an argument, and give random functions a seed"
            _core.fail(f"the op {self.name} cannot use a variable; {advice}", "Error")
        return results

    def fake(self, *arguments: Any) -> Any:
        """The op's fake kernel, which gives `torch.compile` the results' dtypes and symbolic sizes without any data."""
        examples = [
            (_foreign.dtype_of(value.dtype), [_example(size) for size in value.shape])
            if isinstance(value, torch.Tensor)
            else _example(value)
            for value in arguments
        ]
        device = next(value.device for value in arguments if isinstance(value, torch.Tensor))
        inputs, guards, results = _core.result_types(self.traced, examples, "cpu")

        symbols: dict[int, Any] = {}
        traced = [value for value in arguments if value is not None and not isinstance(value, bool | str)]
        for value, own_symbols in zip(traced, inputs):
            symbols.update(zip(own_symbols, value.shape if isinstance(value, torch.Tensor) else [value]))
        for relation, a, b in guards:
            holds = getattr(operator, relation)(_evaluate(a, symbols), _evaluate(b, symbols))
            if not isinstance(holds, torch.SymBool) or holds.node.hint is not None:
                bool(holds)  # This makes PyTorch compile again for sizes that give another answer.
        made = [
            torch.empty([_evaluate(size, symbols) for size in sizes], dtype=torch_dtype(dtype), device=device)
            for dtype, sizes in results
        ]
        return made[0] if len(made) == 1 else tuple(made)

    def autograd_kernel(self) -> Callable[..., Any]:
        """Stands in for torch.library.register_autograd, whose overhead exceeds the time of a small kernel."""
        op = self
        redispatch = self.overload.redispatch
        below_autograd = torch._C._after_autograd_keyset

        backends = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)
        goes_straight_to_kernel: dict[int, bool] = {}

        def run(keys: Any, *arguments: Any) -> Any:
            # With no mode or subclass between, the dispatcher would only convert the arguments twice more.
            bits = keys.raw_repr()
            if bits not in goes_straight_to_kernel:
                goes_straight_to_kernel[bits] = (keys & below_autograd).highestPriorityTypeId() in backends
            if goes_straight_to_kernel[bits]:
                return op.kernel(*arguments)
            with torch._C._AutoDispatchBelowAutograd():
                return redispatch(keys & below_autograd, *arguments)

        tensors = [i for i, parameter in enumerate(self.parameters) if parameter.type.startswith("Tensor")]
        others = [i for i in range(len(self.parameters)) if i not in tensors]

        def forward(context: Any, keys: Any, *arguments: Any) -> Any:
            if others or len(arguments) < len(tensors):
                all_arguments = op.filled(arguments)
                context.others = [all_arguments[i] for i in others]
                context.save_for_backward(*[all_arguments[i] for i in tensors])
            else:
                context.save_for_backward(*arguments)
            context.set_materialize_grads(False)
            return run(keys, *arguments)

        def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
            saved = dict(zip(tensors + others, [*context.saved_tensors, *(context.others if others else ())]))
            arguments = [saved[i] for i in range(len(saved))]
            return None, *op.gradients(arguments, context.needs_input_grad[1:], cotangents)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        recorded: Any = type(self.name, (torch.autograd.Function,), methods)
        # The class's own `apply` only adds support for torch.func, and costs as much time as a launch, so skip it.
        record = super(torch.autograd.Function, recorded).apply  # type: ignore[misc]

        def kernel(keys: Any, *arguments: Any) -> Any:
            needs_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
            # Forward mode must get to PyTorch's refusal, or it would take the derivative to be zero.
            if needs_gradient or torch.autograd.forward_ad._current_level >= 0:
                return (recorded.apply if torch._C._are_functorch_transforms_active() else record)(keys, *arguments)
            return run(keys, *arguments)

        return kernel

    def gradients(self, arguments: list[Any], needed: Sequence[bool], cotangents: Sequence[Any]) -> list[Any]:
        wanted = tuple(i for i, is_needed in enumerate(needed) if is_needed)
        used = tuple(i for i, cotangent in enumerate(cotangents) if cotangent is not None)
        gradients: list[Any] = [None] * len(needed)
        if not used:
            return gradients
        if (wanted, used) not in self.backward_ops:
            self.backward_ops[wanted, used] = self.backward_op(wanted, used)
        results = self.backward_ops[wanted, used].overload(*arguments, *(cotangents[i] for i in used))
        for i, gradient in zip(wanted, [results] if len(wanted) == 1 else results):
            gradients[i] = gradient
        return gradients

    def backward_op(self, wanted: tuple[int, ...], used: tuple[int, ...]) -> "_Op":
        """The gradients of the `wanted` arguments, from the cotangents of the `used` results. It has a gradient too."""
        count = len(self.parameters)

        def pull_back(*arguments: Any) -> tuple[Any, ...]:
            def of_wanted(*tensors: Any) -> list[Any]:
                replaced = dict(zip(wanted, tensors))
                results = self.function(*(replaced.get(i, arguments[i]) for i in range(count)))
                return [results[i] for i in used]

            return _library.vjp(of_wanted, tuple(arguments[i] for i in wanted), arguments[count:])[1]

        parameters = [_Parameter(parameter.name, parameter.type) for parameter in self.parameters]
        parameters += [_Parameter(f"cotangent{count + i}", "Tensor") for i in range(len(used))]
        name = "_".join(map(str, [self.name, "backward", *wanted, "of", *used]))
        return _Op(name, pull_back, parameters, len(wanted))


def make_op(f: Function, name: str | None, results: int | None) -> Any:
    parameters = _parameters_of(f)
    count = results or _result_count(f)
    name = re.sub(r"\W", "", name or getattr(f, "__name__", "op"), flags=re.ASCII).replace("lambda", "op")

    def function(*arguments: Any) -> tuple[Any, ...]:
        bound = signature_of(f).bind_partial()
        bound.arguments.update((parameter.name, value) for parameter, value in zip(parameters, arguments))
        given = f(*bound.args, **bound.kwargs)
        given = given if isinstance(given, tuple | list) else (given,)
        if len(given) != count:
            advice = f"annotate its result as a tuple of that many, or pass results={len(given)}"
            _core.fail(f"the op {name} was declared with {count} of its {len(given)} results; {advice}", "Error")
        return tuple(_library.asarray(result) for result in given)

    return _Op(name, function, parameters, count).overload
