// A thread's scatters into buffers.

#include <algorithm>

#include "compiler/emit/element_emitter.h"
#include "compiler/ir/op_views.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::compiler {

using namespace ir;

void ElementEmitter::run_put(Value v) {
  const Size picks = product(PutOp(graph[v]).pick_shape(graph)), size = block_size(v);
  if (has_at_most(graph.type(PutOp(graph[v]).updates()), most_thread_elements) && size.is_constant()) {
    for (int64_t pick = 0; size != 0 && pick < picks.constant(); ++pick) put_block(v, pick, 0, size.constant());
    return;
  }
  repeat(picks * size, {}, [&](const Size& position, const Values&) {
    const size_t outer_adds = pending_adds_.size();
    put_block(v, floor_div(position, size), mod(position, size), 1);
    add_pending(outer_adds);
    return Values{};
  });
}

/// A key that is equal in the lanes that add to the same element. If only one index varies, that index is the key, so
/// that puts into several tables at the same index share one Op::pool.
Value ElementEmitter::key_of(Value put, const Size& pick, const Point& found) {
  const PutOp op(graph[put]);
  Values indices = op.indices();
  std::erase_if(indices, [&](Value index) { return graph.constant(index) || graph[index].op == Op::group_id; });
  const Value none = b.integer(i64, INT64_MIN);
  if (indices.size() > 1) return b.select(found.mask, number(found.index, i64), none);
  return b.select(operand(op.mask(), pick),
                  indices.empty() ? b.integer(i64, 0) : b.cast(operand(indices[0], pick), i64), none);
}

void ElementEmitter::put_block(Value v, const Size& pick, const Size& first, int64_t count) {
  const PutOp op(graph[v]);
  const Buffer buffer = buffers_.at(op.table());
  const DType dtype = graph.dtype(op.table());
  const Size size = block_size(v);
  Values values;
  Value is_zero = b.truth(true);
  for (int64_t k = 0; k < count; ++k) {
    values.push_back(at(op.updates(), pick * size + first + k));
    is_zero = both(is_zero, lower_elementwise(b, Op::eq, bool_, {values.back(), b.constant(dtype, 0)}));
  }
  const Point found = block(v, pick, op.bounds() == Bounds::error_unless_zero ? is_zero : b.truth(false));
  for (int64_t k = 0; k < count; ++k) {
    const Point at{found.index * size + first + k, found.mask};
    if (op.sharing() != Sharing::none) {
      const Order order = op.sharing() == Sharing::all ? Order::relaxed : Order::plain;
      pending_adds_.push_back({buffer, at, values[k], key_of(v, pick, found), order});
    } else if (op.how() == Atomic::exchange) {
      store(buffer, at, values[k]);
    } else {
      store(buffer, at, lower_elementwise(b, op_of(op.how()), dtype, {load(buffer, at.index, at.mask), values[k]}));
    }
  }
}

void ElementEmitter::add_pending(size_t first) {
  std::vector<SharedAdd> waiting = tail(pending_adds_, first);
  pending_adds_.erase(pending_adds_.begin() + static_cast<ptrdiff_t>(first), pending_adds_.end());
  while (!waiting.empty()) {
    const Value key = waiting[0].key;
    std::vector<SharedAdd> together;
    std::ranges::copy_if(waiting, std::back_inserter(together), [&](const SharedAdd& add) { return add.key == key; });
    std::erase_if(waiting, [&](const SharedAdd& add) { return add.key == key; });

    Values values;
    for (const SharedAdd& add : together) values.push_back(add.value);
    const Values pooled =
        b.add({.op = Op::pool, .args = joined({key}, values)}, joined({Type{bool_}}, b.types(values)));
    for (size_t i = 0; i < together.size(); ++i) {
      const SharedAdd& add = together[i];
      const Value sum = pooled[i + 1], counts = b.apply(Op::ne, sum, b.constant(b.dtype(sum), 0));
      atomic(add.buffer, {add.at.index, both(both(add.at.mask, pooled[0]), counts)}, Atomic::add, sum, no_value,
             add.order);
    }
  }
}

}  // namespace tfc::compiler
