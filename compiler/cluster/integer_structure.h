#pragma once

// Integers of a graph as symbolic sizes, so that what is known about an index can prove its bounds and show where a
// gather reads. With `i = iota(n)`, the element of `2 * i + 1` at position p is the size 2p + 1. That of `table[i] + 1`
// is s + 1, with a new symbol s for the datum.

#include "compiler/cluster/context.h"

namespace tfc::compiler {

/// What only the caller knows.
struct IntegerLeaves {
  /// The index that a parameter of thread code counts, if it is one.
  FunctionRef<std::optional<ir::Size>(ir::Value)> counter;
  /// A symbol for an element that has no structure, with this range.
  FunctionRef<ir::Size(ir::Value, const ir::Size& position, ir::Range)> datum;
};

/// The element of `v` at `position`, as a size. With `may_wrap`, an i64 is right only modulo 2^64.
ir::Size integer_structure(const Context& context, ir::Value v, const ir::Size& position, const IntegerLeaves& leaves,
                           bool may_wrap = false);

/// Whether it is sure to lie within the dtype's values, and far from the limits of 64 bits.
bool fits(const ir::Size& size, DType dtype);

}  // namespace tfc::compiler
