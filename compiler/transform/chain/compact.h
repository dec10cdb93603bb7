#pragma once

// The work inside a chain is written on *compact* values. Each is a scalar, or has the chain's axes
// [batch..., rows, columns] with the size 1 wherever it does not vary. So a value's shape says whether it is the same
// along a row, and equal work is the same node however the program had spelled it.

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// Without its broadcast.
Value compact(const Graph& graph, Value v);
/// Any value with the chain's axes, as one view without the axes along which that repeats.
Value compact_view(Builder& builder, Value v);
/// Whether it is the same along each row.
bool is_per_row(const Graph& graph, Value v);
/// The value of a constant of floats.
std::optional<double> real_constant(const Graph& graph, Value v);

/// An elementwise op, a guard or a gather of single elements, on compact operands. The node's shape is ignored.
Value add_compact(Builder& builder, Node node);
Value apply_compact(Builder& builder, Op op, const Values& operands);

/// `value * factor`, with a constant factor above 0.
struct Scaled {
  Value value;
  double factor = 1;
};
/// Takes such a factor out, also from under a mask of -inf.
Scaled unscaled(Builder& builder, Value v);
/// `v / factor`, if that only takes the same factor out of it again. Otherwise no_value.
Value without_factor(Builder& builder, Value v, double factor);

}  // namespace tfc::ir
