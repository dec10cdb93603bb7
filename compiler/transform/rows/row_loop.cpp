#include "compiler/transform/rows/row_loop.h"

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {

Values rows_one_by_one(Builder& b, const Node& node, const std::vector<Type>& results) {
  const MapRowsOp op(node);
  const Graph& graph = b.graph();
  const auto entry = [&](Value x, Value index) { return b.gather(x, {index}, b.truth(true), Bounds::trusted); };
  const auto one_row = [&](Value row, Values filled) {
    Rewriter copier(graph, b);
    Values row_indices;
    for (size_t group = 0; group < op.offsets().size(); ++group) {
      const Value offsets = op.offsets()[group], start = entry(offsets, row);
      const Size symbol = op.lengths()[group];
      const Value given = b.apply(Op::sub, entry(offsets, b.apply(Op::add, row, b.size(1))), start);
      const Size length = b.read_size(given, {0, op.totals()[group].range().max}, graph.typical(symbol));
      copier.bind_symbol(symbol.as_symbol().value_or(0), length);
      row_indices.push_back(b.apply(Op::add, b.iota({length}, 0), start));
    }
    const auto indices_for = [&](int64_t kind) { return kind == MapRowsOp::dense ? row : row_indices[kind]; };
    Values params;
    for (Value x : op.operands()) params.push_back(entry(x, indices_for(op.operand_kind(params.size()))));
    const Values own = copier.inline_region(graph.regions[node.regions[0]], joined(params, {row}));
    for (size_t i = 0; i < own.size(); ++i) {
      const int64_t kind = op.result_kind(i);
      if (kind == MapRowsOp::summed) {
        filled[i] = b.apply(Op::add, filled[i], b.cast(own[i], b.dtype(filled[i])));
      } else {
        filled[i] =
            b.scatter(filled[i], own[i], {indices_for(kind)}, b.truth(true), Atomic::exchange, true, Bounds::trusted);
      }
    }
    return filled;
  };
  Values all;
  for (const Type& type : results) {
    const bool is_summed = op.result_kind(all.size()) == MapRowsOp::summed;
    all.push_back(b.full({is_summed ? accumulator_of(type.dtype) : type.dtype, type.shape}, 0));
  }
  all = b.repeat(b.size(b.shape(op.offsets()[0])[0] - 1), all, one_row);
  for (size_t i = 0; i < all.size(); ++i) all[i] = b.cast(all[i], results[i].dtype);
  return all;
}

}  // namespace tfc::ir
