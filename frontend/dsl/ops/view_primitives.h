#pragma once

// The views that all others are made of. Inside a trace they add a node; outside they change an array's strides.

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

/// The caller must have checked that the number of elements stays the same.
Tensor reshape_view(const Tensor& x, const Sizes& shape);
Tensor transpose_view(const Tensor& x, const std::vector<int64_t>& order);
/// The caller must have checked that the slice lies within the axis.
Tensor slice_view(const Tensor& x, int axis, const Size& start, const Size& count, int64_t step = 1);
/// Fails, naming the op, unless x broadcasts to the shape.
Tensor broadcast_view(std::string_view name, const Tensor& x, const Sizes& shape);

/// The same elements in row-major order, on x's device, or for a number the default one.
Tensor contiguous(const Tensor& x);

}  // namespace tfc::detail
