#pragma once

// This folder expands exp, log, sin and their like into plain Kernel IR. A CPU has no instructions for them, and a call
// of libm would take one lane at a time. docs/numerics.md has their errors. In outline:
//
//   y = exp(x)     ->     n = round(x / ln 2);  r = x - n * ln 2;  y = polynomial(r) * 2^n
//
// functions.h lists the algorithms, number.h has the notation that they are written in, and outline.h chooses those
// that a long kernel calls instead of inlining. The folder may use the rest of backend/, ir/, shape/ and runtime/.

#include "compiler/backend/math/outline.h"

namespace tfc::math {

/// Whether the op has no instruction. Where one is left in a kernel, the target's maths library computes it.
bool is_library_function(ir::Op op);

/// Expands the library functions for which `wanted` holds into arithmetic, comparisons and bit operations. Only fmod,
/// and the huge arguments of sin, cos and tan, are left to the library.
ir::Kernel expand(const ir::Kernel& kernel, FunctionRef<bool(const ir::Node&)> wanted);

/// The expansion of one function. The root region takes its operands and gives its value.
ir::Graph body_of(Function function);

}  // namespace tfc::math
