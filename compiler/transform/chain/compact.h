#pragma once

// The work inside a chain is written on *compact* values. Each is a scalar, or has the chain's axes [batch..., rows,
// columns] with the size 1 wherever it does not vary. For example, a row's maximum is [batch..., rows, 1]. So a value's
// shape says whether it is the same along a row, and equal work is the same node however the program had spelled it.

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// The operand of a broadcast, and any other value itself.
Value compact(const Graph& graph, Value v);
/// Makes a value with the chain's axes compact: one view of its source, with the size 1 on each axis along which it
/// repeats.
Value compact_view(Builder& builder, Value v);
/// Whether it is the same along each row.
bool is_per_row(const Graph& graph, Value v);
/// The value of a constant of floats.
std::optional<double> real_constant(const Graph& graph, Value v);

/// Adds an elementwise op, a guard or a gather of single elements, on compact operands. The result is compact too, and
/// the node's own shape is ignored.
Value add_compact(Builder& builder, Node node);
Value apply_compact(Builder& builder, Op op, const Values& operands);

/// `value * factor`, with a constant factor above 0.
struct Scaled {
  Value value;
  double factor = 1;
};
/// Takes such a factor out, if there is one. It looks under masks: select(keep, x * 2, -inf) is select(keep, x, -inf)
/// * 2.
Scaled unscaled(Builder& builder, Value v);
/// `v / factor`, if v has that very factor, so that no division is needed. Otherwise no_value.
Value without_factor(Builder& builder, Value v, double factor);

}  // namespace tfc::ir
