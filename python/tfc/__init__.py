"""tfc, a tracing JIT tensor compiler.

    @tfc.jit
    def step(w, x, y):
        loss = tfc.mse_loss(x @ w, y)
        return w - 0.1 * tfc.grad(loss, w), loss

Most names come from the table of bindings, which scripts share. The modules beside this one have what Python adds.
"""

from builtins import help as help

from tfc import _core, _library, _protocols  # noqa: F401
from tfc._core import DType as DType
from tfc._core import Jagged as Jagged
from tfc._core import Object as Object
from tfc._core import Optimizer as Optimizer
from tfc._core import Ragged as Ragged
from tfc._core import SparseMatrix as SparseMatrix
from tfc._core import Tensor as Tensor
from tfc._core import Variable as Variable
from tfc._errors import ArgumentError as ArgumentError
from tfc._errors import Error as Error
from tfc._errors import IndexingError as IndexingError
from tfc._errors import MissingAttribute as MissingAttribute
from tfc._errors import SharingError as SharingError
from tfc._errors import Warning as Warning
from tfc._export import emit as emit
from tfc._export import explain as explain
from tfc._export import runtime_flags as runtime_flags
from tfc._export import save_compiled as save_compiled
from tfc._foreign import from_dlpack as from_dlpack
from tfc._functions import array as array
from tfc._functions import checkpoint as checkpoint
from tfc._functions import custom_grad as custom_grad
from tfc._functions import custom_jvp as custom_jvp
from tfc._functions import donate as donate
from tfc._functions import grad as grad
from tfc._functions import hessian as hessian
from tfc._functions import jacfwd as jacfwd
from tfc._functions import jacrev as jacrev
from tfc._functions import jvp as jvp
from tfc._functions import load_script as load_script
from tfc._functions import set_warning_handler as set_warning_handler
from tfc._functions import torch_op as torch_op
from tfc._functions import value_and_grad as value_and_grad
from tfc._functions import vjp as vjp
from tfc._functions import vmap as vmap
from tfc._jit import jit as jit
from tfc._jit import script as script
from tfc._library import *  # noqa: F403
from tfc._signatures import static as static
from tfc._table import Table as Table

__version__: str = _core.version

# A script's `max(x, 0)` is elementwise. Python's takes an axis there, as NumPy's does.
max = _library.amax
min = _library.amin

int8, int16, int32, int64 = _library.i8, _library.i16, _library.i32, _library.i64
uint8, uint16, uint32, uint64 = _library.u8, _library.u16, _library.u32, _library.u64
float16, bfloat16, float32, float64 = _library.f16, _library.bf16, _library.f32, _library.f64
complex64, complex128 = _library.c64, _library.c128

set_warning_handler(None)
