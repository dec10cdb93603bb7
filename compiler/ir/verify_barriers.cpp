// Whether all threads reach the ops that they must run together.

#include "compiler/ir/uniformity.h"
#include "compiler/ir/verify.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

bool needs_all_of(Uniformity::Scope scope, Op op) {
  if (scope == Uniformity::Scope::group) return op == Op::barrier;
  return op == Op::subgroup_barrier || op == Op::shuffle || op == Op::ballot || op == Op::match;
}

/// `divergent` is the innermost op around the region that not all threads go through alike, or null.
void check_region(const Graph& graph, const Region& region, const Uniformity& uniformity, Uniformity::Scope scope,
                  const Node* divergent) {
  for (Value v : region.nodes) {
    const Node& node = graph[v];
    if (divergent && needs_all_of(scope, node.op))
      throw Error(fmt::format("every thread of a {0} must reach this {1}, but it is in {2} can differ within a {0}",
                              scope == Uniformity::Scope::group ? "group" : "subgroup", info(node.op).name,
                              divergent->op == Op::cond ? "a branch whose condition" : "a loop whose number of rounds"),
                  node.where ? node.where : CallSite::current());
    for (RegionId inner : node.regions)
      check_region(graph, graph.regions[inner], uniformity, scope, uniformity.diverges(v) ? &node : divergent);
  }
}

}  // namespace

void check_barriers(const Kernel& kernel) {
  for (const auto scope : {Uniformity::Scope::group, Uniformity::Scope::subgroup})
    check_region(kernel.body, kernel.body.root(), Uniformity(kernel, scope), scope, nullptr);
}

}  // namespace tfc::ir
