#include "compiler/transform/chain/compact.h"

#include <cmath>

#include "compiler/ir/affine_view.h"

namespace tfc::ir {
namespace {

constexpr int deepest_factor = 12;

/// The first constant that might be a factor of all its elements, or 1.
double likely_factor(const Graph& graph, Value v, int depth = 0) {
  const Node& node = graph[compact(graph, v)];
  if (node.op == Op::mul) return real_constant(graph, node.args[1]).value_or(1);
  if (node.op != Op::select || depth == deepest_factor) return 1;
  return likely_factor(graph, node.args[graph.constant(node.args[1]) ? 2 : 1], depth + 1);
}

Value divided_exactly(Builder& b, Value v, double factor, int depth) {
  const Graph& graph = b.graph();
  const Node& node = graph[v];
  if (const auto known = real_constant(graph, v)) return *known == 0 || std::isinf(*known) ? v : no_value;
  if (node.op == Op::mul && real_constant(graph, node.args[1]) == factor) return node.args[0];
  if (depth == deepest_factor) return no_value;
  if (is_affine_view(node.op)) {
    const Value x = divided_exactly(b, node.args[0], factor, depth + 1);
    return x == no_value ? no_value : b.same_view(node, x);
  }
  if (node.op != Op::select) return no_value;
  const Value then = divided_exactly(b, node.args[1], factor, depth + 1);
  const Value otherwise = then == no_value ? no_value : divided_exactly(b, node.args[2], factor, depth + 1);
  return otherwise == no_value ? no_value : b.select(node.args[0], then, otherwise);
}

}  // namespace

Value compact(const Graph& graph, Value v) { return graph[v].op == Op::broadcast ? graph[v].args[0] : v; }

Value compact_view(Builder& b, Value v) {
  auto [source, view] = view_chain(b.graph(), v);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  return b.strided(source, view);
}

bool is_per_row(const Graph& graph, Value v) {
  const Sizes& shape = graph.shape(compact(graph, v));
  return shape.empty() || shape.back() == 1;
}

std::optional<double> real_constant(const Graph& graph, Value v) {
  const std::optional<Bits> bits = graph.constant(v);
  return bits && is_float(graph.dtype(v)) ? std::optional(to_double(graph.dtype(v), *bits)) : std::nullopt;
}

Value add_compact(Builder& b, Node node) {
  const std::span<Value> operands = std::span(node.args).subspan(node.op == Op::gather ? 1 : 0);
  Sizes shape;
  for (Value& x : operands) {
    x = compact(b.graph(), x);
    shape.resize(std::max(shape.size(), b.shape(x).size()), 1);
    for (size_t axis = 0; axis < b.shape(x).size(); ++axis)
      if (b.shape(x)[axis] != 1) shape[axis] = b.shape(x)[axis];
  }
  for (Value& x : operands)
    if (!b.shape(x).empty()) x = b.broadcast(x, shape);
  const Values args = node.args;
  return compact(b.graph(), b.add({node.op, {node.type.dtype, shape}, args, node.ints}));
}

Value apply_compact(Builder& b, Op op, const Values& operands) {
  const DType dtype = info(op).gives == OpInfo::Gives::truth ? bool_ : b.dtype(operands.back());
  return add_compact(b, {op, {dtype}, operands});
}

Scaled unscaled(Builder& b, Value v) {
  const double factor = likely_factor(b.graph(), v);
  const Value rest = factor > 0 && factor != 1 && std::isfinite(factor) ? without_factor(b, v, factor) : no_value;
  return rest == no_value ? Scaled{v} : Scaled{rest, factor};
}

Value without_factor(Builder& b, Value v, double factor) {
  const Value rest = divided_exactly(b, v, factor, 0);
  return rest == no_value ? no_value : compact(b.graph(), rest);
}

}  // namespace tfc::ir
