"""Other libraries' arrays and dtypes as tfc's. None of those libraries is imported until an object of its turns up."""

import array
import enum
import os
import sys
from typing import Any

from tfc import _core, _library

_CPU, _CUDA, _CUDA_MANAGED = 1, 2, 13  # DLPack's device types.
_DEFAULT_STREAM, _NO_WAIT = 1, -1  # DLPack's special streams.

LONG_NAMES = {
    "bool": _library.bool,
    "int8": _library.i8,
    "int16": _library.i16,
    "int32": _library.i32,
    "int64": _library.i64,
    "uint8": _library.u8,
    "uint16": _library.u16,
    "uint32": _library.u32,
    "uint64": _library.u64,
    "float16": _library.f16,
    "bfloat16": _library.bf16,
    "float32": _library.f32,
    "float64": _library.f64,
    "complex64": _library.c64,
    "complex128": _library.c128,
}


def _is_from(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def dtype_of(value: Any) -> _core.DType | None:
    """The dtype that a type of Python's, or a dtype of NumPy, JAX or PyTorch, stands for."""
    if value is float or value is int or value is bool:
        return {float: _library.f64, int: _library.i64, bool: _library.bool}[value]
    if value is complex:
        return _library.c128
    name = value.__name__ if isinstance(value, type) else str(value)
    return LONG_NAMES.get(name.removeprefix("torch."))


def converted(value: Any) -> Any:
    """What tfc sees in the object: a tensor, a plain value, or else the object itself."""
    kind = type(value)
    if isinstance(value, type | enum.Enum):
        return value
    if _is_from(value, "numpy", "generic"):
        return _plain_number(value)
    plain: Any
    for plain in (int, str, tuple):
        if isinstance(value, plain):
            return plain(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if _is_from(value, "numpy", "ndarray"):
        return _from_numpy(value)
    if hasattr(kind, "__dlpack__"):
        return from_dlpack(value)
    if isinstance(value, bytes | bytearray | memoryview | array.array):
        shared = _core.from_buffer(value)
        return value if shared is None else shared
    return _from_numpy(value.__array__()) if hasattr(kind, "__array__") else value


def _plain_number(scalar: Any) -> Any:
    # `item` would leave a long double as NumPy's, so floats and complex numbers are converted by hand.
    kind = scalar.dtype.kind
    if kind == "f":
        return float(scalar)
    return complex(scalar) if kind == "c" else scalar.item()


def _from_numpy(x: Any) -> _core.Tensor:
    if _is_from(x, "numpy.ma", "MaskedArray"):
        _core.fail("a tensor has no mask; pass x.filled(value), or x.data and x.mask", "ArgumentError")
    if x.dtype.name not in LONG_NAMES:
        _core.fail(f"tfc has no dtype for an array of {x.dtype}; convert it with astype", "ArgumentError")
    if x.dtype.name == "bfloat16":
        return _library.bitcast(x.view("uint16"), _library.bf16)
    shared = _core.from_buffer(x)
    if shared is not None:
        return shared
    # It has the other byte order, or elements that are not aligned.
    return _from_numpy(x.astype(x.dtype.newbyteorder("="), order="C"))


def from_dlpack(x: Any) -> _core.Tensor:
    """A tensor on the memory of any array that has `__dlpack__`, after the work that its library has queued."""
    if isinstance(x, _core.Tensor):
        return x.value
    stream = None
    kind, index = x.__dlpack_device__()
    if _is_from(x, "torch", "Tensor"):
        torch = sys.modules["torch"]
        # An op is traced with gradients off, and must not freeze a parameter that it captures.
        if x.requires_grad and (torch.is_grad_enabled() or _library.is_tracing()):
            advice = "pass x.detach(), or make it an argument of a tfc.torch_op"
            _core.fail(f"PyTorch's gradient would not pass through this call; {advice}", "ArgumentError")
        x = x.detach().resolve_neg().resolve_conj()
        if kind == _CUDA:
            # On PyTorch's stream, tfc's reads also come before what PyTorch writes next.
            _core.use_cuda_stream(index, torch.cuda.current_stream(index).cuda_stream)
            stream = _NO_WAIT
    elif kind in (_CUDA, _CUDA_MANAGED):
        stream = _core.cuda_stream(index) or _DEFAULT_STREAM
    try:
        capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # A producer from before DLPack 1.0 has no such keyword.
        capsule = x.__dlpack__(stream=stream)
    return _core.from_capsule(capsule)


def dlpack_device(x: _core.Tensor) -> tuple[int, int]:
    kind, _, index = x.device.partition(":")
    return (_CUDA, int(index or 0)) if kind == "cuda" else (_CPU, 0)


def to_dlpack(
    x: _core.Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if copy is False or dl_device[0] not in (_CPU, _CUDA):
            _core.fail(f"a tensor on {x.device} cannot be shared with DLPack's device {dl_device}", "SharingError")
        x = x.to("cpu" if dl_device[0] == _CPU else f"cuda:{dl_device[1]}")
    elif copy:
        x = _core.owned(x, True)
    must_wait = dlpack_device(x)[0] != _CPU and stream != _NO_WAIT
    waiting_stream = (stream or _DEFAULT_STREAM) if must_wait else None
    is_versioned = max_version is not None and max_version[0] >= 1
    return _core.to_capsule(x, is_versioned, waiting_stream)
