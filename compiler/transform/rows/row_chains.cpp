#include "compiler/transform/rows/row_chains.h"

#include <algorithm>

#include "compiler/ir/chain_op.h"
#include "compiler/transform/chain/compact.h"

namespace tfc::ir {
namespace {

class ChainFlattener {
 public:
  ChainFlattener(const RowSet& rows, const Chain& chain, const Rewriter& sizes, FunctionRef<RowValue(Value)> value_of)
      : rows_(rows),
        b_(rows.b),
        graph_(b_.graph()),
        chain_(chain),
        sizes_(sizes),
        value_of_(value_of),
        shape_(sizes(chain.pair_shape(graph_))),
        batch_(static_cast<int>(shape_.size()) - 2),
        row_cells_(rows, {shape_[batch_]}, 0),
        column_cells_(rows, {shape_.back()}, 0),
        flat_shape_(joined(head(shape_, batch_), {row_cells_.grid.cells, column_cells_.grid.cells})) {}

  Chain flattened() {
    Chain flat = chain_;
    flat.segments = {with_ends(row_cells_.grid), with_ends(column_cells_.grid)};
    flat.begin = bound(chain_.begin);
    flat.end = bound(chain_.end);
    if (flat.exponents != no_value) flat.exponents = whole_pairs(flat.exponents);
    for (Chain::Total& total : flat.totals) {
      total.terms = whole_pairs(total.terms);
      total.identity = value_of_(total.identity).value;
    }
    for (Chain::Product& product : flat.products) {
      product.weights = whole_pairs(product.weights);
      product.values = operand(product.values);
    }
    return flat;
  }

  /// From [batch..., cells, more...].
  RowValue as_row_value(Value result, const Sizes& shape) {
    const Value by_cell = b_.move_axis(result, batch_, 0);
    if (rows_.is_ragged(shape[batch_])) return {by_cell, shape, false};
    const Value by_row = b_.reshape(by_cell, joined({rows_.count, shape[batch_]}, tail(b_.shape(by_cell), 1)));
    return {b_.move_axis(by_row, 1, batch_ + 1), shape, false};
  }

 private:
  /// The offsets with a further segment at each end, for the cells outside all rows. Those visit no columns.
  Value with_ends(const RowSet::Grid& grid) {
    return b_.concat({b_.broadcast(b_.size(0), {1}), grid.offsets, b_.broadcast(b_.size(grid.cells), {1})}, 0);
  }

  /// A value as one of this shape, with the cells in the place of one axis.
  Value with_cells_at(const RowValue& x, const Sizes& shape, int axis) {
    const CellSpace space(rows_, shape, axis);
    Sizes coordinates = head(space.index, x.shape.size());
    for (size_t i = 0; i < coordinates.size(); ++i)
      if (x.shape[i] == 1) coordinates[i] = 0;
    return b_.move_axis(space.read(x, coordinates), 0, axis);
  }

  Value operand(Value old) {
    const RowValue x = value_of_(old);
    const Value flat = with_cells_at(x, x.shape, batch_);
    return b_.broadcast(compact_view(b_, flat), b_.shape(flat));
  }

  /// A value that is the same along the rows or the columns, as a compact one.
  Value line_value(Value old, bool is_per_row) {
    const RowValue x = value_of_(old);
    if (x.is_shared && x.shape.empty()) return x.value;
    const int axis = batch_ + (is_per_row ? 0 : 1);
    Sizes shape = x.shape.empty() ? Sizes(shape_.size(), 1) : x.shape;
    shape[axis] = shape_[axis];
    return compact_view(b_, with_cells_at(x, shape, axis));
  }

  Value as_column_vector(Value per_cell) {
    return b_.shape(per_cell).empty() ? per_cell
                                      : b_.reshape(per_cell, joined(Sizes(batch_, 1), {row_cells_.grid.cells, 1}));
  }
  Value first_column() { return as_column_vector(rows_.for_each_cell(row_cells_.grid, column_cells_.grid.offsets)); }

  Value bound(Value old) {
    const Sizes per_row = head(shape_, batch_ + 1), flat = head(flat_shape_, batch_ + 1);
    const Value own = b_.reshape(with_cells_at(value_of_(old), per_row, batch_), joined(flat, {1}));
    const Value moved = apply_compact(b_, Op::add, {compact_view(b_, own), first_column()});
    const Value inside =
        apply_compact(b_, Op::select, {as_column_vector(row_cells_.grid.is_inside), moved, b_.size(0)});
    return b_.reshape(b_.broadcast(inside, joined(flat, {1})), flat);
  }

  /// A value that has an element for each pair, and is no part of the chain.
  Value stored_pairs(Value old) {
    const RowValue x = value_of_(old);
    const Value i = as_column_vector(row_cells_.evaluate(row_cells_.index[0]));
    const Value j = apply_compact(b_, Op::sub, {b_.iota(flat_shape_, batch_ + 1), first_column()});
    // Its ragged axes make up the cell, and the others follow.
    Value cell = b_.size(0);
    Values indices;
    Sizes extents;
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      Value coordinate = axis == batch_ ? i : j;
      if (x.shape[axis] == 1) {
        coordinate = b_.size(0);
      } else if (axis < batch_) {
        coordinate = b_.iota(flat_shape_, axis);
      }
      if (!rows_.is_ragged(x.shape[axis])) {
        indices.push_back(coordinate);
        continue;
      }
      extents.push_back(x.shape[axis]);
      const Value extent = as_column_vector(rows_.for_each_cell(row_cells_.grid, rows_.for_each_row(x.shape[axis])));
      cell = apply_compact(b_, Op::add, {apply_compact(b_, Op::mul, {cell, extent}), coordinate});
    }
    const Value start = as_column_vector(rows_.for_each_cell(row_cells_.grid, rows_.grid(extents).offsets));
    if (!x.is_shared) indices.insert(indices.begin(), apply_compact(b_, Op::add, {start, cell}));
    return add_compact(b_, {Op::gather,
                            {graph_.dtype(old)},
                            joined({x.value, b_.truth(true)}, indices),
                            {static_cast<int64_t>(Bounds::drop), -1}});
  }

  Value whole_pairs(Value old) { return b_.broadcast(pairs(old), flat_shape_); }

  Value pairs(Value given) {
    const Value old = compact(graph_, given);
    if (const auto known = known_.find(old); known != known_.end()) return known->second;
    const CallSite site(graph_[old].where, CallSite::Override{});
    const Value flat = flattened_pairs(old);
    known_[old] = flat;
    return flat;
  }

  Value flattened_pairs(Value old) {
    Node node = graph_[old];
    const Sizes shape = sizes_(node.type.shape);
    if (node.op == Op::dots)
      return b_.add({Op::dots, {node.type.dtype, flat_shape_}, {operand(node.args[0]), operand(node.args[1])}});
    if (shape.empty() || shape.back() == 1) return line_value(old, true);
    if (shape[batch_] != shape_[batch_]) return line_value(old, false);
    const bool reads_shared_table = node.op != Op::gather || value_of_(node.args[0]).is_shared;
    if (operands_in_place(graph_, old).empty() || !reads_shared_table) return stored_pairs(old);
    for (size_t i = 0; i < node.args.size(); ++i)
      node.args[i] = node.op == Op::gather && i == 0 ? value_of_(node.args[0]).value : pairs(node.args[i]);
    const int origin = std::exchange(b_.origin, node.origin);
    const Value flat = add_compact(b_, node);
    b_.origin = origin;
    return flat;
  }

  const RowSet& rows_;
  Builder& b_;
  const Graph& graph_;
  const Chain& chain_;
  const Rewriter& sizes_;
  FunctionRef<RowValue(Value)> value_of_;
  Sizes shape_;
  int batch_;
  CellSpace row_cells_, column_cells_;  ///< Of the chain's own rows and columns, such as queries and keys.
  Sizes flat_shape_;
  std::unordered_map<Value, Value> known_;
};

}  // namespace

std::vector<RowValue> chain_of_all_rows(const RowSet& rows, const Node& node, std::vector<RegionId> regions,
                                        const Rewriter& sizes, FunctionRef<RowValue(Value)> value_of) {
  Builder& b = rows.b;
  const Chain chain(node);
  ChainFlattener flattener(rows, chain, sizes, value_of);
  const Chain flat = flattener.flattened();
  Node flat_node = flat.node();
  flat_node.regions = std::move(regions);
  const std::vector<Type> types = chain.result_types(b.graph());
  std::vector<RowValue> results;
  for (Value result : b.add(std::move(flat_node), flat.result_types(b.graph())))
    results.push_back(flattener.as_row_value(result, sizes(types[results.size()].shape)));
  return results;
}

}  // namespace tfc::ir
