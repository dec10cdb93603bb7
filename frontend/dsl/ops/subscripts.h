#pragma once

// NumPy's `x[...]`.

#include "frontend/dsl/trace/state.h"

namespace tfc::detail {

/// Like `fused`, where the tensors and bounds among the indices are run-time values too.
Tensor with_traced_indices(Key key, const Indices& indices, const Tensors& operands,
                           FunctionRef<Tensor(const Indices&, const Tensors&)> body);

/// `with_set` as a scatter, whose cost in place is that of the entries written. Only inside a trace.
Tensor scatter_at(const Tensor& x, const Indices& indices, const Tensor& values);

}  // namespace tfc::detail
