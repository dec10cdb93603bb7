#include "compiler/ir/widening.h"

#include "compiler/ir/affine_view.h"

namespace tfc::ir {

bool is_widening(const Graph& graph, Value v) {
  if (graph[v].op != Op::cast) return false;
  const DType before = graph.dtype(graph[v].args[0]), after = graph.dtype(v);
  return before != bool_ && is_float(before) == is_float(after) && promote(before, after) == after;
}

DType exact_dtype_of(const Graph& graph, Value v) {
  while (is_affine_view(graph[v].op)) v = graph[v].args[0];
  return graph.dtype(is_widening(graph, v) ? graph[v].args[0] : v);
}

Value unwidened(Builder& b, Value v) {
  const Node& node = b.graph()[v];
  if (exact_dtype_of(b.graph(), v) == node.type.dtype) return v;
  return is_affine_view(node.op) ? b.same_view(node, unwidened(b, node.args[0])) : node.args[0];
}

}  // namespace tfc::ir
