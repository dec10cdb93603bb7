#pragma once

// The Python classes that hold a script value.

#include "python/src/boundary.h"

namespace tfc::python {

/// `tfc.Object`, and the base of the others. A call copies the value before it lets go of the GIL.
struct Handle {
  Value value;
};

struct TensorHandle : Handle {
  /// `x[i] = y` gives the handle another tensor. Inside a trace only a handle that was made there may do so, since one
  /// from outside would be left with a traced value.
  bool was_made_in_trace = false;
};
struct VariableHandle : TensorHandle {};
struct JaggedHandle : Handle {};
struct SparseHandle : Handle {};
struct RaggedHandle : Handle {};
struct OptimizerHandle : Handle {};
struct FunctionHandle : Handle {};

/// `tfc.DType`. There is one object for each dtype.
struct DTypeHandle {
  DType dtype;
};
nb::handle dtype_object(DType dtype);

/// The tensor that a handle, an array or a number stands for.
Tensor tensor_of(nb::handle object);

/// Gives a class Python's operators, which go to the library's functions.
void add_operators(nb::handle type);

}  // namespace tfc::python
