#pragma once

// A `custom` op's rule is a linear map, from cotangents or from tangents. The other mode gets its transpose.
//
// The rule is linear in its *vectors*, the cotangents or tangents that it takes, but its code need not look so. An
// iterative solver makes no round for a vector of 0, so differentiating its code at 0 would wrongly give 0. Hence a
// rule with control flow is never differentiated at the vectors that it was called with. Forward mode calls the rule
// again on their tangents, and a transpose is taken at pseudo-random vectors.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// The cotangent of each input of the op, or no_value, from a cotangent of each result.
ir::Values cotangents_by_rule(ir::Builder& b, ir::Value custom, const ir::Values& cotangents);
/// The tangent of each result, or no_value, from a tangent of each input.
ir::Values tangents_by_rule(ir::Builder& b, ir::Value custom, const ir::Values& tangents);

}  // namespace tfc::autodiff
