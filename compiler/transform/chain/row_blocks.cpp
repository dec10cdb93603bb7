#include "compiler/transform/chain/row_blocks.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/transform/chain/pair_copy.h"

namespace tfc::ir {
namespace {

/// Loops over blocks of rows, with one carry. `others` is the number of pairs in one row, over the whole batch.
Value for_each_block(Builder& b, const Size& rows, const Size& others, bool is_one_block, Value initial,
                     FunctionRef<Value(const RowBlock&, Value)> body) {
  // A block's scores stay in the cache, and its rows fill the tiles of a product.
  constexpr int64_t block_elements = 1 << 21, tile_rows = 64;
  const Graph& graph = b.graph();
  const int64_t count =
      std::max<int64_t>(block_elements / std::max<int64_t>(graph.typical(others), 1) / tile_rows, 1) * tile_rows;
  if (is_one_block || rows.range().max <= count) return body({0, rows}, initial);
  const auto one_block = [&](Value round, const Values& carries) {
    const Size first = b.read_size(round, {0, rows.range().max / count}, 0) * count;
    return Values{body({first, divides(count, rows) ? count : clamp(rows - first, 1, count)}, carries[0])};
  };
  return b.repeat(b.size(ceil_div(rows, count)), {initial}, one_block)[0];
}

}  // namespace

Value sink_in_row_blocks(const Graph& source, const Rewriter& outside, Builder& b, PairSpace& space,
                         const PairSpace::Sink& sink, bool on_tensor_cores, bool is_one_block) {
  const Node& node = source[sink.op];
  const Orientation& orientation = sink.orientation;
  const Value terms = node.op == Op::scatter ? ScatterOp(node).updates() : FoldOp(node).input();
  const Axes layout = space.layouts.at(terms);
  const Size rows = outside(space.axes.extent(orientation.rows));
  const Size others = outside(space.axes.extent(joined(concatenated(orientation.batch), orientation.columns)));
  const auto copier_for = [&](const RowBlock& block) {
    return PairCopier(source, outside, b, space, orientation, on_tensor_cores, block);
  };

  if (node.op == Op::scatter) {
    const auto scatter_block = [&](const RowBlock& block, Value table) {
      PairCopier copier = copier_for(block);
      Values operands = copier.mask_and_indices(sink.op, layout, source.shape(terms)).value();
      operands.insert(operands.begin(), b.cast(copier.copy(terms, layout), source.dtype(terms)));
      for (Value& x : operands) x = b.broadcast(x, copier.shape_of(layout));
      const Value updates = operands[0], mask = operands[1];
      return b.scatter(table, updates, tail(operands, 2), mask, Atomic::add, false, bounds_of(node), check_of(node));
    };
    return for_each_block(b, rows, others, is_one_block, outside(ScatterOp(node).table()), scatter_block);
  }

  // The sums are collected with the rows as their first axis, so that each block fills whole rows.
  const Axes kept = space.axes.without(layout, sink.reduced);
  const int row_axis = static_cast<int>(orientation.batch.size());
  Sizes shape = copier_for({0, rows}).shape_of(kept);
  std::rotate(shape.begin(), shape.begin() + row_axis, shape.begin() + row_axis + 1);
  const Value empty = b.add({Op::empty, {source.dtype(terms), shape}});
  const Value all = for_each_block(b, rows, others, is_one_block, empty, [&](const RowBlock& block, Value so_far) {
    PairCopier copier = copier_for(block);
    const Value each = b.broadcast(b.cast(copier.copy(terms, layout), source.dtype(terms)), copier.shape_of(layout));
    const Value sums = b.move_axis(b.sum_to(each, copier.shape_of(kept)), row_axis, 0);
    if (block.count == rows) return sums;
    const Value places = b.apply(Op::add, b.iota({block.count}, 0), b.size(block.first));
    return b.scatter(so_far, sums, {places}, b.truth(true), Atomic::exchange, true, Bounds::trusted);
  });
  const Axes own =
      space.axes.common(concatenated({orientation.rows, concatenated(orientation.batch), orientation.columns}), kept);
  return b.reshape(space.axes.arranged(b, outside, all, own, {kept}), outside(source.shape(Graph::result(sink.op, 0))));
}

}  // namespace tfc::ir
