#pragma once

// Chooses the functions that a kernel calls instead of inlining. An inlined `sin` is some sixty instructions and a
// branch, and a register allocator's time grows faster than a kernel's length, so a hundred of them take seconds to
// compile. One copy that is called a hundred times does the same arithmetic, and so gives the same bits:
//
//   b = <the expansion of sin(a)>           f(x) = <the expansion of sin(x)>
//   c = <the expansion of sin(b)>     =>    b = f(a)
//   ...                                     c = f(b)

#include <compare>
#include <set>

#include "compiler/ir/kernel.h"

namespace tfc::math {

/// A library function on one dtype.
struct Function {
  ir::Op op;
  DType dtype;

  static Function of(const ir::Node& node) { return {node.op, node.type.dtype}; }
  auto operator<=>(const Function&) const = default;
};

/// Empty for an ordinary kernel. Otherwise the functions that add most to its length, until the rest are short enough.
/// Only ops for which `is_long` holds count.
std::set<Function> functions_to_outline(const ir::Kernel& kernel, FunctionRef<bool(ir::Op)> is_long);

}  // namespace tfc::math
