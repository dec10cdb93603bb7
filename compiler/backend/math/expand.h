#pragma once

// exp, log, sin and their like as Kernel IR. A CPU has no instructions for them, and a call of libm would take one lane
// at a time. docs/numerics.md has their errors.

#include "compiler/backend/math/outline.h"

namespace tfc::math {

/// Whether the op has no instruction. Where one is left in a kernel, the target's maths library computes it.
bool is_library_function(ir::Op op);

/// Builds those that are `wanted` from arithmetic, comparisons and bit operations. Only fmod, and the huge arguments
/// of sin, cos and tan, are left to the library.
ir::Kernel expand(const ir::Kernel& kernel, FunctionRef<bool(const ir::Node&)> wanted);

/// The expansion of one function. The root region takes its operands and gives its value.
ir::Graph body_of(Function function);

}  // namespace tfc::math
