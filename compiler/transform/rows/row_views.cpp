// The ops of a row's function that move elements.

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/transform/chain/compact.h"
#include "compiler/transform/rows/row_flattener.h"

namespace tfc::ir {
namespace {

/// Where a size lies in [0, extent).
Value lies_within(Builder& b, const CellSpace& space, const Size& index, const Size& extent) {
  const Value own = space.evaluate(index);
  return apply_compact(
      b, Op::bit_and,
      {apply_compact(b, Op::le, {b.size(0), own}), apply_compact(b, Op::lt, {own, space.evaluate(extent)})});
}

}  // namespace

Value RowFlattener::affine(Value old) {
  const Node& node = source_[old];
  const CellSpace space = space_of(old);
  const RowValue x = get(node.args[0]);
  const auto is_only_first_axis_ragged = [&](const Sizes& shape) {
    return !shape.empty() && rows_.is_ragged(shape[0]) && !rows_.is_ragged(product(tail(shape, 1)));
  };
  // Both then have their elements in the same order, and the same room before and after the rows.
  if (node.op == Op::reshape && is_only_first_axis_ragged(x.shape) && is_only_first_axis_ragged(space.shape) &&
      b_.type(x.value).numel() == product(space.flat_shape))
    return b_.reshape(x.value, space.flat_shape);

  Sizes coordinates(x.shape.size(), 0);
  if (node.op == Op::reshape || node.op == Op::strided) {
    const AffineView view = affine_view(source_, old);
    Size position = (*this)(view.offset);
    for (size_t axis = 0; axis < view.strides.size(); ++axis)
      position = position + space.index[axis] * (*this)(view.strides[axis]);
    return space.read(x, unflatten(position, x.shape));
  }
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Size& own = space.index[axis];
    if (node.op == Op::transpose) coordinates[axis_order(node)[axis]] = own;
    if (node.op == Op::slice) coordinates[axis] = (*this)(WindowOp(node).start(axis)) + own * WindowOp(node).step(axis);
    if (node.op == Op::broadcast && x.shape[axis] != 1) coordinates[axis] = own;
  }
  return space.read(x, coordinates);
}

/// A pad, roll or concat.
Value RowFlattener::window(Value old) {
  const Node& original = source_[old];
  const CellSpace space = space_of(old);
  const Values parts = original.op == Op::pad ? head(original.args, 1) : original.args;
  bool is_fixed = std::ranges::none_of(original.sizes, [&](const Size& size) { return rows_.is_ragged(size); });
  for (size_t axis = 0; axis < space.shape.size(); ++axis) {
    const bool is_moved = original.op == Op::pad
                              ? WindowOp(original).start(axis) != 0 || WindowOp(original).step(axis) != 1
                              : axis_of(original) == static_cast<int>(axis);
    for (Value x : parts) {
      const Size extent = (*this)(source_.shape(x)[axis]);
      if (is_moved || extent != space.shape[axis]) is_fixed &= !space.is_ragged(axis) && !rows_.is_ragged(extent);
    }
  }
  if (!is_fixed || (original.op == Op::pad && varies(WindowOp(original).fill()))) return along_ragged_axis(space, old);

  Node node = translate(old);
  node.type.shape = space.flat_shape;
  for (size_t i = 0; i < parts.size(); ++i) node.args[i] = flat(parts[i]);
  if (node.op != Op::pad) {
    node.ints[0] = space.flat_axis(axis_of(original));
    return b_.add(std::move(node));
  }
  node.ints = {1};
  node.sizes = {0};
  for (size_t axis = 0; axis < space.shape.size(); ++axis) {
    if (space.is_ragged(axis)) continue;
    node.ints.push_back(WindowOp(original).step(axis));
    node.sizes.push_back((*this)(WindowOp(original).start(axis)));
  }
  return b_.add(std::move(node));
}

/// A pad, roll or concat in general: each element reads every operand, at a clamped index, and selects among them.
Value RowFlattener::along_ragged_axis(const CellSpace& space, Value old) {
  const Node& node = source_[old];
  Sizes coordinates = space.index;
  const auto nearest = [](const Size& index, const Size& extent) { return max(min(index, extent - 1), 0); };
  if (node.op == Op::roll) {
    const int axis = axis_of(node);
    coordinates[axis] = mod(space.index[axis] + space.shape[axis] - (*this)(node.sizes[0]), space.shape[axis]);
    return space.read(get(node.args[0]), coordinates);
  }
  if (node.op == Op::concat) {
    const int axis = axis_of(node);
    Value all = b_.constant(node.type.dtype, 0);
    Size start = 0;
    for (Value old_part : node.args) {
      const RowValue part = get(old_part);
      const Size distance = space.index[axis] - start;
      coordinates[axis] = nearest(distance, part.shape[axis]);
      if (part.shape[axis] != 0)
        all = b_.select(space.whole(lies_within(b_, space, distance, part.shape[axis])), space.read(part, coordinates),
                        all);
      start = start + part.shape[axis];
    }
    return space.whole(all);
  }
  const RowValue x = get(node.args[0]);
  const WindowOp pad(node);
  Value is_inside = b_.truth(true);
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    if (pad.start(axis) == 0 && pad.step(axis) == 1 && x.shape[axis] == space.shape[axis]) continue;
    const int64_t step = std::abs(pad.step(axis));
    const Size distance = (space.index[axis] - (*this)(pad.start(axis))) * (pad.step(axis) < 0 ? -1 : 1);
    coordinates[axis] = nearest(floor_div(distance, step), x.shape[axis]);
    is_inside =
        apply_compact(b_, Op::bit_and, {is_inside, lies_within(b_, space, floor_div(distance, step), x.shape[axis])});
    is_inside = apply_compact(b_, Op::bit_and, {is_inside, lies_within(b_, space, mod(distance, step), 1)});
  }
  const Value fill = operand(space, pad.fill());
  return product(x.shape) == 0 ? space.whole(fill)
                               : b_.select(space.whole(is_inside), space.read(x, coordinates), fill);
}

/// A gather, or a scatter into `table`. That is the flat table, or one that all rows share.
Value RowFlattener::indexed(Value old, Value table) {
  const Node& node = source_[old];
  const IndexedOp op(node);
  const bool is_gather = node.op == Op::gather;
  RowValue x = get(op.table());
  if (!is_gather) x = {.value = table, .shape = x.shape, .is_shared = b_.shape(table) == x.shape};
  const CellSpace picks(rows_, (*this)(op.pick_shape(source_)));
  const Value is_inside = picks.whole(picks.spread(picks.grid.is_inside));
  Value mask = b_.apply(Op::bit_and, picks.read(get(op.mask())), is_inside);
  Values indices;
  for (Value index : op.indices()) indices.push_back(picks.read(get(index)));
  const Value updates = is_gather ? no_value : flat(ScatterOp(node).updates());
  if (x.is_shared && is_gather) return b_.gather(x.value, indices, mask, op.bounds(), op.check());
  if (x.is_shared)
    return b_.scatter(table, updates, indices, mask, ScatterOp(node).how(), false, op.bounds(), op.check());

  // Each row has a table of its own, so its bounds are tested here.
  for (size_t axis = 0; axis < indices.size() && op.bounds() != Bounds::trusted; ++axis) {
    const Value given = b_.cast(indices[axis], i64), extent = picks.whole(picks.evaluate(x.shape[axis]));
    indices[axis] = b_.select(b_.apply(Op::lt, given, b_.size(0)), b_.apply(Op::add, given, extent), given);
    const Value fits =
        b_.apply(Op::bit_and, b_.apply(Op::le, b_.size(0), indices[axis]), b_.apply(Op::lt, indices[axis], extent));
    if (op.bounds() == Bounds::error)
      b_.add({Op::check, Type::nothing(), {b_.select(mask, fits, b_.truth(true)), given, extent}, {op.check()}});
    mask = b_.apply(Op::bit_and, mask, fits);
  }
  CellSpace space(rows_, joined(picks.shape, tail(x.shape, indices.size())));
  const auto of_pick = [&](Value each) {
    return space.read({each, picks.shape, false}, head(space.index, picks.shape.size()));
  };
  Sizes coordinates;
  for (Value index : indices) coordinates.push_back(space.symbol_for(of_pick(index)));
  coordinates = joined(std::move(coordinates), tail(space.index, picks.shape.size()));
  const Value all = b_.reshape(x.value, {b_.shape(x.value)[0], product(tail(b_.shape(x.value), 1))});
  const Values places = space.locate(x, coordinates);
  mask = b_.apply(Op::bit_and, of_pick(mask), space.whole(space.spread(space.grid.is_inside)));
  if (is_gather) return b_.gather(all, places, mask, Bounds::trusted);
  return b_.reshape(
      b_.scatter(all, updates, places, mask, ScatterOp(node).how(), ScatterOp(node).is_unique(), Bounds::trusted),
      b_.shape(table));
}

}  // namespace tfc::ir
