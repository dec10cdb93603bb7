#pragma once

// A CPU has no instructions for exp, log, sin and their like, and a call of libm would take one lane at a time.

#include "compiler/ir/kernel.h"

namespace tfc::cpu {

/// Whether the op has no instruction. Where one is left in a kernel, libm computes it.
bool needs_libm(ir::Op op);

/// Builds those ops from arithmetic, comparisons and bit operations, which widen like any others. Only rare arguments,
/// as a sine's huge ones, and fmod are left to libm. docs/numerics.md has the errors.
ir::Kernel expand_math(const ir::Kernel& kernel);

}  // namespace tfc::cpu
