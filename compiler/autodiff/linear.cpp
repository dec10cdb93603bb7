// The transposes of views, gathers, scatters and contractions.

#include "compiler/autodiff/backward.h"
#include "compiler/ir/op_views.h"

namespace tfc::autodiff {
namespace {

Value zero_like(Builder& b, Value v) { return b.real(b.dtype(v), 0); }

Value swap_last_axes(Builder& b, Value x) { return b.move_axis(x, b.graph().rank(x) - 1, b.graph().rank(x) - 2); }

}  // namespace

void pull_view(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  const Value x = node.args[0], seed = pass.cotangent(op);
  switch (node.op) {
    case Op::reshape: return pass.give(x, b.reshape(seed, b.shape(x)));
    case Op::broadcast: return pass.give(x, b.sum_to(seed, b.shape(x)));
    case Op::transpose: {
      const std::vector<int64_t> inverse = inverse_order(node);
      return pass.give(x, b.transpose(seed, inverse));
    }
    case Op::slice: return pass.give(x, b.add({Op::pad, b.type(x), {seed, zero_like(b, x)}, node.ints, node.sizes}));
    case Op::pad: {
      pass.give(x, b.add({Op::slice, b.type(x), {seed}, node.ints, node.sizes}));
      if (!pass.wants(WindowOp(node).fill())) return;
      const Values flags{b.broadcast(b.truth(true), b.shape(x)), b.truth(false)};
      const Value inside = b.add({Op::pad, {bool_, node.type.shape}, flags, node.ints, node.sizes});
      return pass.give(WindowOp(node).fill(), b.select(inside, zero_like(b, x), seed));
    }
    case Op::roll:
      return pass.give(
          x, b.add({Op::roll, node.type, {seed}, node.ints, {mod(-node.sizes[0], node.type.shape[axis_of(node)])}}));
    default: {
      const int axis = axis_of(node);
      Size start = 0;
      for (Value part : node.args) {
        if (pass.wants(part)) pass.give(part, b.slice(seed, axis, start, b.shape(part)[axis]));
        start = start + b.shape(part)[axis];
      }
    }
  }
}

void pull_gather(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  Value x = node.args[0];
  const auto own_bounds = bounds_of(node);
  const Bounds bounds = own_bounds == Bounds::error ? Bounds::error_unless_zero : own_bounds;
  const Value seed = pass.cotangent(op), mask = IndexedOp(node).mask();
  const bool picks_once = IndexedOp(node).pick_shape(pass.graph).empty();
  Values indices = IndexedOp(node).indices();
  if (pass.collectors.contains(x))
    return b.put(pass.collectors.at(x), seed, indices, mask, Atomic::add, Sharing::all, bounds, check_of(node));

  // Scattering into x's cotangent so far means that a round of a loop costs only the entries that it read. But a
  // column, `x[:, t]`, is a row of a transpose, whose whole cotangent would be added to x's in each round. So scatter
  // into the cotangent of the transpose's operand instead, with permuted indices.
  const Node& view = pass.graph[x];
  const bool reads_column_in_loop =
      view.op == Op::transpose && picks_once && b.is_inside(Region::Kind::loop) && view.parent == node.parent;
  if (reads_column_in_loop && !pass.wanted_without_collector({view.args[0]}).empty()) {
    for (int axis = 0; axis < node.type.rank(); ++axis) indices.push_back(b.iota(node.type.shape, axis));
    const Values unpermuted = indices;
    for (size_t axis = 0; axis < unpermuted.size(); ++axis) indices[axis_order(view)[axis]] = unpermuted[axis];
    x = view.args[0];
  }
  const DType wide = picks_once ? b.dtype(x) : accumulator_of(b.dtype(x));
  const Value total = b.scatter(b.cast(pass.cotangent_or_zeros(x), wide), b.cast(seed, wide), indices, mask,
                                Atomic::add, picks_once, bounds, check_of(node));
  pass.replace(x, b.cast(total, b.dtype(x)));
}

void pull_scatter(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  const ScatterOp scatter(node);
  const Value x = scatter.table(), updates = scatter.updates(), mask = scatter.mask(), seed = pass.cotangent(op);
  const Values indices = scatter.indices();
  const bool unique = scatter.is_unique();
  const Bounds bounds = bounds_of(node) == Bounds::trusted ? Bounds::trusted : Bounds::drop;
  const auto read = [&](Value from) { return b.gather(from, indices, mask, bounds); };
  const auto write = [&](Value to, Value values, Atomic how) {
    return b.scatter(to, values, indices, mask, how, unique, bounds);
  };
  const Value zero = zero_like(b, x);
  switch (scatter.how()) {
    case Atomic::add: pass.give(x, seed); return pass.give(updates, read(seed));
    case Atomic::exchange: {
      // The read comes first, so that the write can be in place.
      const Value overwritten = read(seed);
      if (pass.wants(x)) pass.give(x, write(seed, b.full(b.type(updates), 0), Atomic::exchange));
      if (unique) return pass.give(updates, overwritten);
      // Where several updates go to one element, only the last one gets the cotangent.
      const Value order = b.reshape(b.iota({b.type(updates).numel()}, 0), b.shape(updates));
      const Value last = read(write(b.full({i64, b.shape(x)}, -1), order, Atomic::max));
      return pass.give(updates, b.select(b.apply(Op::eq, last, order), overwritten, zero));
    }
    default: {
      // A minimum or maximum: the values that tie for it share its cotangent equally.
      const Value kept = b.apply(Op::eq, x, op), won = b.apply(Op::eq, updates, read(op));
      const DType wide = accumulator_of(b.dtype(x));
      const Value ties = write(b.cast(kept, wide), b.cast(won, wide), Atomic::add);
      const Value share = b.cast(b.apply(Op::div, b.cast(seed, wide), ties), b.dtype(x));
      pass.give(x, b.select(kept, share, zero));
      pass.give(updates, b.select(won, read(share), zero));
    }
  }
}

void pull_contract(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  const Value left = ContractOp(node).left(), right = ContractOp(node).right(), seed = pass.cotangent(op);
  const bool allow_tf32 = ContractOp(node).allows_tf32();
  // A transposed matrix, such as a linear layer's weight, gets a transposed product, so that the two cancel.
  const auto give_product = [&](Value operand, Value x, Value y) {
    if (pass.graph[operand].op != Op::transpose || pass.graph.rank(operand) != 2)
      return pass.give(operand, b.contract(x, y, allow_tf32));
    const Value rows = swap_last_axes(b, y);
    pass.give(operand, swap_last_axes(b, b.contract(rows, swap_last_axes(b, x), allow_tf32)));
  };
  if (pass.wants(left)) give_product(left, seed, swap_last_axes(b, right));
  if (pass.wants(right)) give_product(right, swap_last_axes(b, left), seed);
}

}  // namespace tfc::autodiff
