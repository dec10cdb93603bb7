#pragma once

// The gather and scatter ops, with their operands brought into shape. Only inside a trace.

#include "frontend/dsl/trace/trace.h"

namespace tfc::detail {

/// Any integer tensor as i64.
Tensor as_index(const Tensor& index);
/// The index along each axis of a row-major position.
Tensors unravel(Tensor position, const Shape& shape);

struct BoundsCheck {
  ir::Bounds bounds;
  int64_t check = -1;
};
/// Makes an index out of range an error at the current call site, unless an `unchecked` kernel is being traced.
BoundsCheck checked_bounds();

/// The indices and the mask, which may be undefined, broadcast with each other.
Tensor gather(const Tensor& x, const Tensors& indices, const Tensor& mask, BoundsCheck bounds);
Tensor scatter_values(const Tensor& x, const Tensors& indices, const Tensor& mask, const Tensor& values, ir::Atomic how,
                      bool unique, BoundsCheck bounds);

}  // namespace tfc::detail
