#pragma once

// A `custom` op's rule is a linear map, from cotangents or from tangents. The other mode gets its transpose.
//
// Its code need not look linear: a solver's loop makes no round for a cotangent of 0, and so has the derivative 0
// there. Hence a rule with control flow is never differentiated for its vectors where it was called. Forward mode calls
// it again, and a transpose is taken at vectors that have nothing special about them.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// For each input of the op, or no_value, from a cotangent of each result.
ir::Values cotangents_by_rule(ir::Builder& b, ir::Value custom, const ir::Values& cotangents);
/// For each result, or no_value, from a tangent of each input.
ir::Values tangents_by_rule(ir::Builder& b, ir::Value custom, const ir::Values& tangents);

}  // namespace tfc::autodiff
