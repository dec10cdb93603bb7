#include "compiler/transform/chain/excerpt.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/widening.h"

namespace tfc::ir {
namespace {

/// Finds the nodes that an excerpt takes along, and the values at which it is cut from the rest.
class ExcerptBounds {
 public:
  ExcerptBounds(const Graph& graph, const PairSpace& space)
      : graph_(graph), pairs_(graph.typical(graph.type(space.products.begin()->first).numel())) {
    for (const auto& [v, layout] : space.layouts) nodes.insert(graph.producer(v));
    for (const PairSpace::Sink& sink : space.sinks) nodes.insert(sink.op);
    for (Value v : Values(nodes.begin(), nodes.end()))
      for (Value x : joined(graph[v].args, graph.captures(v))) take(x, graph[v].op == Op::contract ? farthest : 0);
  }

  std::set<Value> nodes, inputs;

 private:
  /// Small values are followed for this many ops, which reaches from a softmax's weights back to its totals.
  static constexpr int farthest = 6;

  void take(Value v, int distance) {
    constexpr size_t most_nodes = 1000;
    const Node& node = graph_[v];
    if (nodes.contains(graph_.producer(v)) || inputs.contains(v)) return;
    const bool is_free = node.op == Op::constant || node.op == Op::size || node.op == Op::iota ||
                         is_affine_view(node.op) || is_widening(graph_, v);
    const bool is_plain = is_elementwise(node.op) || is_view(node.op) || node.op == Op::gather || node.op == Op::guard;
    const bool is_large = graph_.typical(node.type.numel()) >= pairs_ / 4;
    const bool is_within_limits = distance < farthest && nodes.size() < most_nodes;
    if (!is_free && !(is_plain && is_within_limits)) {
      inputs.insert(v);
      return;
    }
    nodes.insert(v);
    for (Value x : node.args) take(x, is_free || is_large ? distance : distance + 1);
  }

  const Graph& graph_;
  int64_t pairs_;
};

}  // namespace

Excerpt::Excerpt(const Graph& source, const std::vector<Values>& users, const PairSpace& space)
    : graph(with_tables_of(source)) {
  const ExcerptBounds bounds(source, space);
  Builder b(graph);
  Rewriter copier(source, b);
  for (Value v : bounds.inputs) copier.bind(v, b.param(source.type(v)));
  Region part{.nodes = {bounds.nodes.begin(), bounds.nodes.end()}};
  // The results are the values from the sinks on that the rest of the program uses.
  const auto is_outside = [&](Value user) { return !bounds.nodes.contains(user); };
  std::set<Value> after_sinks;
  for (const PairSpace::Sink& sink : space.sinks) after_sinks.insert(sink.op);
  for (Value v : bounds.nodes) {
    if (std::ranges::any_of(source[v].args, [&](Value x) { return after_sinks.contains(source.producer(x)); }))
      after_sinks.insert(v);
    if (!after_sinks.contains(v)) continue;
    for (Value output : source.outputs(v))
      if (!space.has(output) && std::ranges::any_of(users[output], is_outside)) part.results.push_back(output);
  }
  graph.root().results = copier.inline_region(part, {});
  product = copier(space.products.begin()->first);

  // A chain uses tensor cores only if its results are rounded to 16 bits, so the excerpt must round them as the program
  // does.
  for (Value& result : graph.root().results)
    if (space.half && graph[result].op == Op::contract) result = b.cast(result, *space.half);
}

}  // namespace tfc::ir
