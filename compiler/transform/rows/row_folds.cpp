// The products, reductions and scans of a row's function.

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/transform/rows/row_flattener.h"

namespace tfc::ir {

Value RowFlattener::contract(Value old) {
  const ContractOp op(source_[old]);
  const RowValue left = get(op.left()), right = get(op.right());
  const CellSpace result = space_of(old);
  const int batch = static_cast<int>(left.shape.size()) - 2;
  const Size& depth = left.shape.back();
  const bool is_plain = !rows_.is_ragged(depth) && !rows_.is_ragged(product(head(left.shape, batch)));

  // A matrix that all rows share makes one tall product of them.
  if (is_plain && left.is_shared != right.is_shared) {
    const int own = left.is_shared ? batch + 1 : batch;
    const RowValue& x = left.is_shared ? right : left;
    const CellSpace rows(rows_, joined(head(x.shape, batch), {x.shape[own], depth}), batch);
    Sizes coordinates = rows.index;
    if (left.is_shared) std::swap(coordinates[batch], coordinates[batch + 1]);
    const Value shared = left.is_shared ? b_.move_axis(left.value, batch + 1, batch) : right.value;
    const Value tall = b_.move_axis(
        b_.contract(b_.move_axis(rows.read(x, coordinates), 0, batch), shared, op.allows_tf32()), batch, 0);
    if (rows_.is_ragged(x.shape[own])) return tall;
    return b_.move_axis(b_.reshape(tall, joined({rows_.count, x.shape[own]}, tail(b_.shape(tall), 1))), 1, own + 1);
  }
  if (is_plain && result.grid.extents.empty()) return b_.contract(flat(op.left()), flat(op.right()), op.allows_tf32());

  // Otherwise the product is written out as a sum of elementwise products.
  const CellSpace terms(rows_, joined(result.shape, {depth}));
  const Sizes members = head(terms.index, batch);
  const Size &i = terms.index[batch], &j = terms.index[batch + 1], &k = terms.index.back();
  const DType dtype = source_.dtype(old), wide = accumulator_of(dtype);
  const Value each = b_.apply(Op::mul, b_.cast(terms.read(left, joined(members, {i, k})), wide),
                              b_.cast(terms.read(right, joined(members, {k, j})), wide));
  const Node sum{.op = Op::reduce, .args = {each, b_.constant(wide, 0)}, .ints = {static_cast<int64_t>(Op::add)}};
  return b_.cast(reduce(terms, sum, 1)[0], dtype);
}

Value RowFlattener::summed_contract(Value old) {
  const ContractOp op(source_[old]);
  const int batch = source_.rank(old) - 2;
  const auto with_cells_at = [&](Value x, int depth_axis) {
    const CellSpace space(rows_, (*this)(source_.shape(x)), depth_axis);
    return b_.move_axis(inside_only(space, space.read(get(x))), 0, depth_axis);
  };
  return b_.contract(with_cells_at(op.left(), batch + 1), with_cells_at(op.right(), batch), op.allows_tf32());
}

void RowFlattener::fold(Value old) {
  const Node& original = source_[old];
  const FoldOp op(original);
  const CellSpace space = space_of(op.input());
  if (original.op == Op::scan && space.is_ragged(space.shape.size() - 1))
    return bind(source_.results(old), scan_within_rows(space, old));
  Node node = translate(old);
  node.ints.resize(1);
  for (int i = 0; i < original.results; ++i) node.args[i] = space.read(get(op.input(i)));
  for (size_t i = size_t{2} * original.results; i < node.args.size(); ++i)
    node.args[i] = space_of(Graph::result(old, 0)).read(get(original.args[i]));
  for (RegionId region : original.regions) node.regions.push_back(copy_region(region));
  const std::vector<Type> types = b_.types(head(node.args, original.results));
  bind(source_.results(old),
       original.op == Op::scan ? b_.add(std::move(node), types) : reduce(space, std::move(node), original.results));
}

Values RowFlattener::reduce(const CellSpace& space, Node node, int count) {
  const CellSpace result(rows_, head(space.shape, space.shape.size() - 1));
  std::vector<Type> types;
  for (Value x : head(node.args, count)) types.push_back({b_.dtype(x), result.flat_shape});
  if (!space.is_ragged(space.shape.size() - 1)) return b_.add(std::move(node), types);

  // The reduced axis is ragged. The cells that one result takes are neighbours, so they are a range of all cells.
  const int fixed_axes = static_cast<int>(space.flat_shape.size()) - 1;
  for (Value& x : std::span(node.args).first(count))
    x = b_.expand(b_.move_axis(x, 0, fixed_axes), 0, result.grid.cells);
  const Value offsets = space.grid.offsets;
  const bool has_range = std::ssize(node.args) > int64_t{2} * count;
  if (result.grid.extents.empty() && !has_range) {
    for (const int first : {0, 1})
      node.args.push_back(result.whole(result.spread(b_.slice(offsets, 0, first, rows_.count))));
    node.ints.push_back(fixed_axes);
    return b_.add(std::move(node), types);
  }
  const Value row_start = rows_.for_each_cell(result.grid, offsets);
  const Value length = rows_.for_each_cell(result.grid, rows_.for_each_row(space.shape.back()));
  const Value in_row =
      b_.apply(Op::sub, b_.iota({result.grid.cells}, 0), rows_.for_each_cell(result.grid, result.grid.offsets));
  const Value start = result.whole(result.spread(b_.apply(Op::add, row_start, b_.apply(Op::mul, in_row, length))));
  if (!has_range) node.args.insert(node.args.end(), {b_.size(0), result.whole(result.spread(length))});
  for (Value& bound : std::span(node.args).last(2)) bound = inside_only(result, b_.apply(Op::add, start, bound));
  return b_.add(std::move(node), types);
}

/// A segmented scan: one scan over all cells, with a flag that restarts it at the first element of each row's axis.
Values RowFlattener::scan_within_rows(const CellSpace& space, Value old) {
  const Node& original = source_[old];
  const FoldOp op(original);
  const int count = original.results, last = static_cast<int>(space.flat_shape.size()) - 1;
  Values inputs{space.whole(b_.apply(Op::eq, space.evaluate(space.index.back()), b_.size(0)))};
  for (Value x : op.inputs()) inputs.push_back(space.read(get(x)));
  for (Value& x : inputs) x = b_.move_axis(x, 0, last);

  b_.open(Region::Kind::thread);
  Values earlier, later;
  for (Values* side : {&earlier, &later})
    for (Value x : inputs) side->push_back(b_.param({b_.dtype(x)}));
  const Values both = joined(tail(earlier, 1), tail(later, 1));
  const Values combined =
      original.regions.empty() ? Values{b_.apply(op.combiner(), both)} : inline_region(source_.region_of(old), both);
  Values next{b_.apply(Op::bit_or, earlier[0], later[0])};
  for (int i = 0; i < count; ++i) next.push_back(b_.select(later[0], later[i + 1], combined[i]));
  const Node scan{.op = Op::scan,
                  .args = joined(joined(inputs, {b_.truth(false)}), (*this)(op.identities())),
                  .ints = {static_cast<int64_t>(Op::param)},
                  .regions = {b_.close(next)}};
  Values results = tail(b_.add(scan, b_.types(inputs)), 1);
  for (Value& x : results) x = b_.move_axis(x, last, 0);
  return results;
}

}  // namespace tfc::ir
