#include "compiler/fusion/pair_values.h"

#include <algorithm>

#include "compiler/ir/chain_op.h"

namespace tfc::compiler {

using namespace ir;

PairValues::PairValues(const Graph& graph) : is_pair_(graph.size()), has_dots_(graph.size()) {
  for (Value v = 0; v < graph.size(); ++v) {
    const Node& node = graph[v];
    has_dots_[v] = node.op == Op::dots ||
                   (node.op != Op::chain && std::ranges::any_of(node.args, [&](Value x) { return has_dots_[x]; }));
    if (has_dots_[v]) is_pair_[v] = true;
    if (node.op != Op::chain) continue;
    const ChainParts parts(graph, Chain(node));
    for (Value x : joined(joined(parts.pair_ops, parts.row_values), parts.column_values)) is_pair_[x] = true;
    // Random numbers, as for dropout, come four at a time, so a source with a quarter of the elements still counts.
    for (Value x : parts.pair_inputs) add_source(graph, x, graph.typical(graph.type(x).numel()) / 4);
  }
}

void PairValues::add_source(const Graph& graph, Value v, int64_t least_elements) {
  for (Values pending{v}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    const Node& node = graph[next];
    const bool is_computed =
        is_elementwise(node.op) || is_view(node.op) || node.op == Op::gather || node.op == Op::guard;
    if (is_pair_[next] || !is_computed || node.type.rank() == 0 || graph.typical(node.type.numel()) < least_elements)
      continue;
    is_pair_[next] = true;
    pending.insert(pending.end(), node.args.begin(), node.args.end());
  }
}

}  // namespace tfc::compiler
