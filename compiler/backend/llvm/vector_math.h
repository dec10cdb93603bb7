#pragma once

// A CPU has no instructions for exp, log, sin and their like, and a call of libm would take one lane at a time.

#include "compiler/ir/builder.h"

namespace tfc::cpu {

/// Builds `op` on f32 or f64 scalars from arithmetic, comparisons and bit operations, which widen like any others.
/// Gives no_value for an op that has no such form; the back end then uses an instruction, or libm lane by lane.
ir::Value expand_math(ir::Builder& builder, ir::Op op, const ir::Values& args);

}  // namespace tfc::cpu
