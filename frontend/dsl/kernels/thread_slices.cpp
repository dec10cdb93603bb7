#include "frontend/dsl/kernels/thread_slices.h"

namespace tfc::detail {
namespace {

bool is_of_a_thread(Value v) {
  const ir::Graph& graph = builder().graph();
  if (graph.as_size(v)) return false;
  for (ir::RegionId region = graph[v].parent; region > 0; region = graph.regions[region].parent)
    if (graph.regions[region].kind == ir::Region::Kind::thread) return true;
  return false;
}

/// Above the id of any symbol of the graph.
constexpr int first_own_symbol = 1 << 28;

/// The integer as a size, with a temporary symbol for each term that differs by thread. The algebra can then cancel
/// those, as in `(i + 2) - (i - 1)`.
Size as_polynomial(Value v, int depth = 0) {
  constexpr int deepest = 8;
  const ir::Node& node = builder().graph()[v];
  if (!is_of_a_thread(v)) return to_integer(wrap(v), "a slice's bound");
  const auto operand = [&](int which) { return as_polynomial(node.args[which], depth + 1); };
  const bool widens = node.op == Op::cast && is_signed(builder().dtype(node.args[0])) && node.type.dtype == i64;
  if (depth < deepest) {
    if (widens) return operand(0);
    if (node.op == Op::add) return operand(0) + operand(1);
    if (node.op == Op::sub) return operand(0) - operand(1);
    if (node.op == Op::mul) return operand(0) * operand(1);
  }
  return Size::symbol(first_own_symbol + v, {});
}

}  // namespace

bool differs_by_thread(const Tensor& bound) {
  return bound.defined() && bound.is_traced() && bound.rank() == 0 && is_integer(bound.dtype()) &&
         is_of_a_thread(value_of(bound));
}

Size distance_between(const Tensor& start, const Tensor& stop) {
  const bool has_both = start.defined() && stop.defined();
  const Size distance = has_both ? as_polynomial(value_of(stop)) - as_polynomial(value_of(start)) : 0;
  if (!has_both || distance.any_symbol([](int id) { return id >= first_own_symbol; }))
    fail("a slice's length cannot differ from thread to thread; use a loop, or a fixed length as in `x[i:i + 3]`");
  return distance;
}

}  // namespace tfc::detail
