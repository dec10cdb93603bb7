// Elements of the ops that take them from other positions: views, gathers, scatters inside a thread, and short folds.
//
// An operand with one element along the axis of a concat or pad is read by all threads, whichever of them select it, so
// that the parts of a `stack` share what they have in common.

#include <algorithm>

#include "compiler/emit/element_emitter.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/fail.h"

namespace tfc::compiler {

using namespace ir;

Size ElementEmitter::through_view(Value view, const Size& position) {
  const auto [entry, is_new] = views_.try_emplace(view);
  if (is_new) entry->second = affine_view(graph, view).coalesced();
  return entry->second(position);
}

Value ElementEmitter::rolled(Value v, const Size& position) {
  const Node& node = graph[v];
  const AroundAxis around(position, node.type.shape, axis_of(node));
  const Size& extent = node.type.shape[axis_of(node)];
  Size index;
  hoisted(v, around.index, [&] { index = trusted(wrapped(around.index - node.sizes[0], extent), extent).index; });
  return at(node.args[0], around.with(index, extent));
}

Value ElementEmitter::padded(Value v, const Size& position) {
  const Node& node = graph[v];
  const Sizes& own = graph.shape(node.args[0]);
  Sizes shape = node.type.shape;
  Size source = position;
  Value inside = b.truth(true);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (WindowOp(node).start(axis) == 0 && WindowOp(node).step(axis) == 1 && own[axis] == shape[axis]) continue;
    const AroundAxis around(source, shape, axis);
    const int64_t step = std::abs(WindowOp(node).step(axis));
    const Size distance = (around.index - WindowOp(node).start(axis)) * (WindowOp(node).step(axis) < 0 ? -1 : 1);
    Point point{0, no_value};
    hoisted(v, distance,
            [&] { point = narrowed(floor_div(distance, step), own[axis], equal(mod(distance, step), 0), true); });
    inside = both(inside, point.mask);
    if (b.graph().constant(inside) == Bits{0}) return at(WindowOp(node).fill(), 0);
    source = around.with(point.index, own[axis]);
    shape[axis] = own[axis];
  }
  const Value value = at(node.args[0], source);
  return masked(inside, value, at(WindowOp(node).fill(), 0));
}

Value ElementEmitter::concatenated(Value v, const Size& position) {
  const Node& node = graph[v];
  const AroundAxis around(position, node.type.shape, axis_of(node));
  Value value = no_value;
  Size start = 0;
  for (Value part : node.args) {
    const Size& extent = graph.shape(part)[axis_of(node)];
    Point point{0, no_value};
    hoisted(v, around.index, [&] { point = narrowed(around.index - start, extent, no_value, true); });
    start = start + extent;
    if (b.graph().constant(point.mask) == Bits{0}) continue;
    const Value element = at(part, around.with(point.index, extent));
    value = value == no_value ? element : b.select(point.mask, element, value);
  }
  return value == no_value ? b.constant(node.type.dtype, 0) : value;
}

Point ElementEmitter::locate(Value op, size_t first_index, const Size& pick, Value mask, Value excused) {
  const Node& node = graph[op];
  const auto bounds = bounds_of(node);
  const CallSite site(node.where, CallSite::Override{});
  Point block{0, both(mask, mask_of(pick))};
  for (size_t axis = 0; first_index + axis < node.args.size(); ++axis) {
    const Size& extent = graph.shape(node.args[0])[axis];
    const bool is_tested = bounds != Bounds::trusted;
    const Size given = integer_at(node.args[first_index + axis], pick, !is_tested);
    const Point point = narrowed(is_tested ? wrapped(given, extent) : given, extent, block.mask, is_tested);
    if (point.mask != block.mask && (bounds == Bounds::error || bounds == Bounds::error_unless_zero)) {
      const Value fails = both(block.mask, b.apply(Op::bit_not, point.mask));
      fail(excused == no_value ? fails : both(fails, b.apply(Op::bit_not, excused)), b.integer(i32, check_of(node)),
           number(given), number(extent));
    }
    block = {rejoin(block.index * extent + point.index), point.mask};
  }
  return block;
}

Point ElementEmitter::block(Value op, const Size& pick, Value excused) {
  const size_t mask = graph[op].op == Op::gather ? 1 : 2;
  const Confinement confinement(*this, pick);
  Point found{0, no_value};
  const auto find = [&] { found = locate(op, mask + 1, pick, operand(graph[op].args[mask], pick), excused); };
  if (excused == no_value) {
    hoisted(op, pick, find);
  } else {
    find();  // `excused` may exist only in the open region.
  }
  return found;
}

Size ElementEmitter::block_size(Value op) const {
  const Node& node = graph[op];
  return IndexedOp(node).block_size(graph);
}

Value ElementEmitter::gathered(Value v, const Size& position) {
  const Node& node = graph[v];
  const Size size = block_size(v);
  const Sizes parts = unflatten(position, Sizes{product(common_shape(graph, tail(node.args, 1))), size});
  const Point found = block(v, parts[0]);
  const Value zero = b.constant(node.type.dtype, 0);
  if (b.graph().constant(found.mask) == Bits{0}) return zero;
  return masked(found.mask, at(node.args[0], rejoin(found.index * size + parts[1])), zero);
}

/// Only a thread's own small tensors get here, so trying every pick is cheap.
Value ElementEmitter::scattered(Value v, const Size& position) {
  const Node& node = graph[v];
  const auto how = ScatterOp(node).how();
  const Size size = block_size(v), picks = product(common_shape(graph, tail(node.args, 2)));
  const auto apply = [&](const Size& pick, const Values& held) {
    const Value update = at(ScatterOp(node).updates(), pick * size + mod(position, size));
    const bool excuses_zeros = bounds_of(node) == Bounds::error_unless_zero;
    const Point found =
        block(v, pick,
              excuses_zeros ? lower_elementwise(b, Op::eq, bool_, {update, b.constant(node.type.dtype, 0)}) : no_value);
    const Value next =
        how == Atomic::exchange ? update : lower_elementwise(b, op_of(how), node.type.dtype, {held[0], update});
    return Values{b.select(both(found.mask, equal(found.index, floor_div(position, size))), next, held[0])};
  };
  return repeat(picks, {at(node.args[0], position)}, apply)[0];
}

/// A short reduction, or in a thread's code any reduction or scan.
Value ElementEmitter::folded(Value v, const Size& position) {
  constexpr int64_t longest_unrolled = 16;
  const Value op = graph.producer(v);
  const Node& node = graph[op];
  if (node.op != Op::reduce && node.op != Op::scan)
    tfc::fail("{} cannot be computed inside a thread", info(node.op).name);
  const Size length = graph.shape(node.args[0]).back();
  const Size row = node.op == Op::reduce ? position : floor_div(position, length);
  const auto [begin, end] =
      node.op == Op::reduce ? range(op, row) : std::pair<Size, Size>(0, mod(position, length) + 1);
  const auto step = [&, first = begin](const Size& k, const Values& total) {
    return combine(op, total, inputs(op, row * length + trusted(first + k, length).index));
  };
  Values total = identities(op);
  if (const Size count = end - begin; count.is_constant() && count.constant() <= longest_unrolled) {
    for (int64_t k = 0; k < count.constant(); ++k) total = step(k, total);
  } else {
    const Value valid = mask_of(position);
    const Value rounds = b.select(valid, number(count, i64), b.integer(i64, 0));
    total = repeat(b.graph().constant(valid) ? count : symbol(rounds, {-length.range().max, length.range().max}), total,
                   step);
  }
  for (int i = 0; i < node.results; ++i) provide(Graph::result(op, i), position, total[i]);
  return total[v - op - 1];
}

}  // namespace tfc::compiler
