#pragma once

// A reduction under a mask such as `k < end`, where k counts along the reduced axis, need not visit what is masked.
//
//   y = sum(select(k <= row, x, 0))     ->     y = sum(select(k <= row, x, 0), from 0 to row + 1)

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// The result of an equal reduction with a range, or no_value.
Value as_ranged_reduction(Builder& builder, const Node& reduce);

}  // namespace tfc::ir
