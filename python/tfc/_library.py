"""The rows of the table of bindings, under their names. _library.pyi has their types."""

import sys
import types

from tfc._core import library_names

# The package has forms of its own for these.
REPLACED = frozenset(
    "array checkpoint custom_grad custom_jvp donate grad help hessian jacfwd jacrev jit jvp max min range "
    "set_warning_handler value_and_grad vjp vmap".split()
)


def _as_module(name: str, functions: dict[str, object]) -> types.ModuleType:
    module = sys.modules[f"tfc.{name}"] = types.ModuleType(f"tfc.{name}", f"The library's namespace {name}.")
    vars(module).update(functions)
    return module


_names = {
    name: _as_module(name, value) if isinstance(value, dict) else value for name, value in library_names().items()
}
__all__ = [name for name in _names if name not in REPLACED]
globals().update(_names)
