#include "compiler/transform/variance.h"
#include "compiler/ir/op_views.h"

#include <algorithm>

namespace tfc::ir {
namespace {

struct Variance {
  bool varies(Value v) const { return varying.contains(v); }
  bool any_varies(const Values& values) const {
    return std::ranges::any_of(values, [&](Value v) { return varies(v); });
  }

  void visit(const Region& region, bool masked) {
    for (Value v : region.nodes) {
      const Node& node = graph[v];
      if (node.op == Op::result) continue;
      if (!any_varies(node.args) && !any_varies(graph.captures(v)) && !(masked && graph.can_fail(v))) continue;
      varying.insert(v);
      if (node.op == Op::cond) {
        visit_cond(v, masked);
      } else if (node.op == Op::loop) {
        visit_loop(v, masked);
      } else {
        for (Value result : graph.results(v)) varying.insert(result);
      }
    }
  }

  void visit_cond(Value v, bool masked) {
    const bool diverges = varies(graph[v].args[0]);
    for (int side : {0, 1}) {
      const Region& branch = graph.region_of(v, side);
      visit(branch, masked || diverges);
      for (int i = 0; i < graph[v].results; ++i)
        if (diverges || varies(branch.results[i])) varying.insert(Graph::result(v, i));
    }
  }

  void visit_loop(Value v, bool masked) {
    const Node& node = graph[v];
    const Region& body = graph.region_of(v);
    for (size_t known = 0; known != varying.size();) {
      known = varying.size();
      const bool diverges = any_varies({LoopOp(node).limit(), LoopOp(node).go(), body.results[0]});
      for (int i = 0; i < node.results; ++i)
        if (diverges || any_varies({LoopOp(node).initial(i), body.results[i + 1]}))
          varying.insert({body.params[i + 1], Graph::result(v, i)});
      visit(body, masked || diverges);
    }
  }

  const Graph& graph;
  std::unordered_set<Value> varying;
};

}  // namespace

std::unordered_set<Value> varying_values(const Graph& graph, const Region& region) {
  Variance variance{graph, {region.params.begin(), region.params.end()}};
  variance.visit(region, false);
  return std::move(variance.varying);
}

}  // namespace tfc::ir
