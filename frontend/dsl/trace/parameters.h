#pragma once

// A gradient for "every value of w that the loss read" cannot name those values, since some are inside loops and
// branches. So each value that is assigned to a parameter becomes a `leaf` op, which also names an *anchor*: a node of
// the same shape that stands for the parameter. An ordinary gradient passes through the op. `leaf_grad` goes to the
// anchor instead, where the gradients of all values add up.

#include "frontend/dsl/trace/state.h"

namespace tfc::detail {

/// What to store in a local cell when `value` is assigned to it: a `leaf` op for a parameter, and else `value` itself.
Tensor as_assigned(Cell& cell, const Tensor& value);

/// Whether the cell of a parameter has an anchor for this value's shape.
bool has_anchor(const Cell& cell, const Tensor& value);

}  // namespace tfc::detail
