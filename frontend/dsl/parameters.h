#pragma once

// A gradient for "every value of w that the loss read" cannot name those values, since some are inside loops and
// branches. So each read of a parameter that is no longer its first value is a `leaf` op, which names that first value
// too. An ordinary gradient passes through the op. `leaf_grad` goes straight to the first value, where all add up.

#include "frontend/dsl/state.h"

namespace tfc::detail {

/// What a read gives, from the local cell of a parameter that holds `held`.
Tensor read_parameter(Cell& cell, const Tensor& held);

}  // namespace tfc::detail
