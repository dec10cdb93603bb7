#include "compiler/backend/cuda/shortcuts.h"

#include <cmath>

#include "compiler/backend/math/expand.h"

namespace tfc::cuda {
namespace {

using ir::Op;

/// A sum with such a constant is 0 or far from it, even if the other term is a fused product.
bool is_never_subnormal(const ir::Graph& graph, const ir::Node& node) {
  if (node.op != Op::add && node.op != Op::sub && node.op != Op::fma) return false;
  return std::abs(to_double(f32, graph.constant(node.args.back()).value_or(0))) >= 0x1p-70;
}

/// Whether it is a multiple of a function's value, which is itself only within an ulp or so.
bool is_approximate(const ir::Graph& graph, ir::Value v) {
  while (graph[v].op == Op::neg || (graph[v].op == Op::mul && graph.constant(graph[v].args[1]))) v = graph[v].args[0];
  return math::is_library_function(graph[v].op) && graph[v].op != Op::fmod && graph[v].op != Op::pow;
}

}  // namespace

const char* shortcut_for(const ir::Graph& graph, ir::Value v) {
  const ir::Node& node = graph[v];
  if (node.type.dtype != f32) return nullptr;
  if (node.op == Op::rsqrt && is_never_subnormal(graph, graph[node.args[0]])) return "rsqrt_of_normal";
  if (node.op == Op::sqrt && is_approximate(graph, node.args[0])) return "approximate_sqrt";
  return nullptr;
}

}  // namespace tfc::cuda
