#pragma once

// Writes the ops of a row's function for all rows at once. See lower_rows.h.

#include <unordered_set>

#include "compiler/ir/rewriter.h"
#include "compiler/transform/rows/cells.h"

namespace tfc::ir {

class RowFlattener final : public Rewriter {
 public:
  /// The node's operands and region are of the builder's graph.
  RowFlattener(Builder& builder, const Node& map_rows);

  /// Otherwise the rows must be taken one by one.
  bool can_flatten() const { return can_flatten_; }
  Values results();

 private:
  void find_varying(const Region& region);
  bool has_flat_form(Value v) const;
  bool varies(Value old) const { return varying_.contains(old); }

  RowValue get(Value old) const { return {(*this)(old), (*this)(source_.shape(old)), !varies(old)}; }
  CellSpace space_of(Value old) const { return {rows_, (*this)(source_.shape(old))}; }
  /// The value in its flat shape, even if it is the same for all rows.
  Value flat(Value old) const { return space_of(old).read(get(old)); }
  /// The same in another value's space, where a shared scalar stays a scalar.
  Value operand(const CellSpace& space, Value old) const;
  /// With zeros in the cells outside all rows.
  Value inside_only(const CellSpace& space, Value x) const;

  // row_flattener.cpp
  void rewrite(Value old) override;
  Value elementwise(Value old);
  void check(Value old);
  void control_flow(Value old);
  Value summed(Value old);

  // row_views.cpp
  Value affine(Value old);
  Value window(Value old);
  Value along_ragged_axis(const CellSpace& space, Value old);
  Value indexed(Value old, Value table);

  // row_folds.cpp
  Value contract(Value old);
  /// A product summed over all rows, as one product whose depth runs over the cells.
  Value summed_contract(Value old);
  void fold(Value old);
  /// `node` has flat inputs of the space, and reduces its last axis.
  Values reduce(const CellSpace& space, Node node, int count);
  Values scan_within_rows(const CellSpace& space, Value old);

  const Node& node_;
  RowSet rows_;
  std::unordered_set<Value> varying_, depends_on_dots_;
  bool can_flatten_ = true;
};

}  // namespace tfc::ir
