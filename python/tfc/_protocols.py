"""Python's protocols for the extension module's classes: printing, pickling, arrays and introspection."""

import contextlib
import functools
import importlib
import operator
from typing import Any

from tfc import _core, _foreign, _library
from tfc._core import Builtin, DType, Jagged, Tensor, Variable


def _extends(base: type) -> Any:
    """A decorator that copies a class's methods to `base`, a class of the extension module.

    A subclass would not do, since the extension module makes the instances itself.
    """

    def extend(methods: type) -> None:
        for name, method in vars(methods).items():
            if callable(method) or isinstance(method, property):
                setattr(base, name, method)

    return extend


def _restore_tensor(data: bytes, dtype: DType, shape: tuple[int, ...], device: str) -> Tensor:
    return _core.from_bytes(data, dtype, shape, device)


def _as_numpy(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_numpy, value))
    return value.numpy() if isinstance(value, Tensor) else value


@_extends(Tensor)
class _TensorProtocols:
    __dlpack__ = _foreign.to_dlpack
    __dlpack_device__ = _foreign.dlpack_device

    def __str__(self: Any) -> str:
        return str(_core.Object.__repr__(self))

    def __repr__(self: Any) -> str:
        if self.is_traced:
            return str(self)
        start = f"{type(self).__name__}("
        details = [str(self).replace("\n", "\n" + " " * len(start)), f"dtype={self.dtype}"]
        if self.size == 0 or "..." in details[0]:
            details.insert(1, f"shape={self.shape}")
        if self.device != "cpu":
            details.append(f"device={self.device!r}")
        return start + ", ".join(details) + ")"

    def __format__(self: Any, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.is_traced else str(self)

    def __abs__(self: Any) -> Tensor:
        return _library.abs(self)

    def __round__(self: Any, digits: int | None = None) -> Tensor:
        return _library.round(self, digits)

    def __complex__(self: Any) -> complex:
        return complex(self.item())

    def __divmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __contains__(self: Any, item: Any) -> bool:
        return bool(_library.any(self == item))

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _restore_tensor, (_core.to_bytes(self), self.dtype, self.shape, self.device)

    def __copy__(self: Any) -> Tensor:
        return self.value

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        if self.is_traced:
            with contextlib.suppress(TypeError):  # A size has a value.
                return numpy.asarray(operator.index(self), dtype)
            advice = "use tfc's functions on it, or return it"
            _core.fail(f"NumPy needs the data of {self}, which has none yet; {advice}", "ArgumentError")
        if copy is False and self.device.startswith("cuda"):
            raise ValueError(f"NumPy cannot share the memory of a tensor on {self.device}")
        host = self.to("cpu")
        if self.dtype is _library.bf16:
            host = host.astype(_library.f32)
        return numpy.array(memoryview(host), dtype, copy=True) if copy else numpy.asarray(memoryview(host), dtype)

    def __array_function__(self: Any, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        # Otherwise `numpy.sum(x)` would call the method `x.sum`, with keywords that only NumPy has.
        return function(*_as_numpy(arguments), **{name: _as_numpy(value) for name, value in keywords.items()})

    def numpy(self: Any) -> Any:
        """A read-only NumPy array, which on the CPU shares the memory. bf16 becomes float32."""
        return self.__array__()

    def __array_namespace__(self: Any, *, api_version: str | None = None) -> Any:
        if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12"):
            raise ValueError(f"tfc follows the Array API standard up to 2024.12, but {api_version} was asked for")
        return importlib.import_module("tfc.array_api")

    def to_device(self: Any, device: str, /, *, stream: None = None) -> Tensor:
        """The same as `to`."""
        if stream is not None:
            raise ValueError("to_device takes no stream")
        return self.to(device)


def _assigning(operation: Any) -> Any:
    def update(self: Variable, other: Any) -> Variable:
        self.assign(operation(self, other))
        return self

    return update


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "matmul",
    "pow",
    "lshift",
    "rshift",
    "and",
    "xor",
    "or",
):
    setattr(Variable, f"__i{_name}__", _assigning(getattr(operator, f"__{_name}__")))


@_extends(Variable)
class _VariableProtocols:
    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _library.variable, (self.value,)

    def __copy__(self: Any) -> Variable:
        return _library.variable(self.value)


@_extends(Jagged)
class _JaggedProtocols:
    def __abs__(self: Any) -> Any:
        return _library.abs(self)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _library.jagged, (self.values, self.offsets)


@_extends(_core.SparseMatrix)
class _SparseProtocols:
    def __neg__(self: Any) -> Any:
        return self * -1

    def __reduce__(self: Any) -> tuple[Any, ...]:
        rows = self.to_csr()
        return _library.sparse.csr, (rows.values, rows.columns, rows.offsets, rows.shape)


@_extends(_core.Optimizer)
class _OptimizerProtocols:
    def __reduce__(self: Any) -> Any:
        raise TypeError("an optimizer cannot be pickled or copied; use tfc.save_checkpoint and tfc.load_checkpoint")


class Spec:
    """An annotation such as `f32["n", 3]`: a dtype, and for each axis a size or a name for one."""

    def __init__(self, dtype: DType, sizes: tuple[int | str, ...]) -> None:
        self.dtype = dtype
        self.sizes = sizes

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.sizes)}"


def _named(name: str) -> Any:
    return operator.attrgetter(name)(_library)


@_extends(DType)
class _DTypeProtocols:
    def __repr__(self: Any) -> str:
        return str(self.name)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _named, (self.name,)

    def __eq__(self: Any, other: Any) -> bool:
        return self is (other if isinstance(other, DType) else _foreign.dtype_of(other))

    def __ne__(self: Any, other: Any) -> bool:
        return not self == other

    def __getitem__(self: Any, sizes: Any) -> Spec:
        return Spec(self, sizes if isinstance(sizes, tuple) else (sizes,))

    # Without it, Python would iterate by the method above, and never stop.
    def __iter__(self: Any) -> Any:
        raise TypeError("a dtype cannot be iterated over")


@functools.cache
def _signature_of(typed: str) -> Any:
    import inspect

    names = dict(vars(_library))
    exec(f"from __future__ import annotations\ndef {typed}: pass", names)
    return inspect.signature(names[typed.partition("(")[0]])


@_extends(Builtin)
class _BuiltinProtocols:
    # `_row` is the binding's (name, group, typed signature, help), or None for a function that has no binding.

    # With this, `inspect` and `help` take it for a function. Like Python's own builtins, it does not bind.
    def __get__(self: Any, instance: Any, owner: Any = None) -> Any:
        return self

    @property
    def _name(self: Any) -> str:
        return self._row[0] if self._row else repr(self).removeprefix("<function ").removesuffix(">")

    @property
    def __doc__(self: Any) -> str:  # type: ignore[override]
        return self._row[3] if self._row else self._help

    @property
    def __signature__(self: Any) -> Any:
        return _signature_of(self._row[2] if self._row else "f(*arguments, **keywords)")

    def __reduce__(self: Any) -> tuple[Any, ...]:
        # A function is pickled by its name, which may need its namespace, as `linalg.solve` does.
        names = (self.__name__, f"{self._row[1]}.{self.__name__}") if self._row else ()
        for name in names:
            with contextlib.suppress(AttributeError):
                if _named(name) is self:
                    return _named, (name,)
        raise TypeError(f"cannot pickle {self}, which is no function of the library")
