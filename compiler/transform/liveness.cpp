#include "compiler/transform/liveness.h"
#include "compiler/ir/op_views.h"

namespace tfc::ir {

Liveness::Liveness(const Graph& graph, const Region& region, const Values& wanted)
    : graph_(graph), live_(graph.size()) {
  for (Value v = 0; v < graph.size(); ++v) {
    if (graph[v].op != Op::loop) continue;
    for (int i = 0; i < graph[v].results; ++i) carries_[graph.region_of(v).params[i + 1]] = Graph::result(v, i);
  }
  enter(region);
  for (Value v : wanted) mark(v);
  while (!pending_.empty()) {
    const Value v = pending_.back();
    pending_.pop_back();
    follow(v);
  }
}

void Liveness::mark(Value v) {
  if (!live_[v]) pending_.push_back(v);
  live_[v] = true;
}

void Liveness::enter(const Region& region) {
  for (Value v : region.nodes)
    if (graph_.has_effect(v) || (graph_[v].op == Op::launch && graph_[v].results == 0)) mark(v);
}

void Liveness::follow(Value v) {
  const Node& node = graph_[v];
  if (node.op == Op::result) return follow_result(v, node.args[0], static_cast<int>(node.ints[0]));
  if (const auto carry = carries_.find(v); carry != carries_.end()) mark(carry->second);
  for (RegionId region : node.regions) enter(graph_.regions[region]);
  if (node.op == Op::loop) {
    const Region& body = graph_.region_of(v);
    for (Value needed : {LoopOp(node).limit(), LoopOp(node).go(), body.results[0]}) mark(needed);
    return;
  }
  graph_.for_each_use(v, [&](Value use) { mark(use); });
  if (node.op == Op::cond || node.op == Op::tabulate) return;
  for (Value result : graph_.results(v)) mark(result);
  for (RegionId region : node.regions)
    for (Value result : graph_.regions[region].results) mark(result);
}

void Liveness::follow_result(Value v, Value op, int which) {
  const Node& node = graph_[op];
  if (node.op == Op::custom) return mark(node.args[CustomOp(node).input_count() + which]);
  graph_.for_each_use(v, [&](Value use) { mark(use); });
  if (node.op == Op::loop) {
    mark(LoopOp(node).initial(which));
    mark(graph_.region_of(op).results[which + 1]);
  } else if (node.op == Op::cond || node.op == Op::tabulate) {
    for (RegionId region : node.regions) mark(graph_.regions[region].results[which]);
  }
}

}  // namespace tfc::ir
