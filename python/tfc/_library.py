"""The rows of the table of bindings, under their names. _library.pyi has their types."""

from tfc._core import library_names

# The package has forms of its own for these.
REPLACED = frozenset(
    "array checkpoint custom_grad custom_jvp donate grad help hessian jacfwd jacrev jit jvp max min range "
    "set_warning_handler value_and_grad vjp vmap".split()
)

_names = library_names()
__all__ = [name for name in _names if name not in REPLACED]
globals().update(_names)
