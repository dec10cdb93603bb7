#include "compiler/fusion/running_order.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "compiler/ir/affine_view.h"

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Cluster::Kind;

/// For each cluster, the one at whose place in the order it runs. Most stay at their own. A collective moves up to
/// the last kernel that it depends on, not counting host steps and pointwise kernels that serve only collectives.
std::vector<int> anchors(const Block& clusters, const Dependences& dependences) {
  std::vector<int> anchor(clusters.size());
  std::iota(anchor.begin(), anchor.end(), 0);
  const auto is_collective = [&](int index) { return clusters[index].kind == Kind::collective; };
  std::vector<int> ready = anchor;
  for (int i = 0; i < std::ssize(clusters); ++i) {
    const std::vector<int>& users = dependences.users(i);
    const bool prepares =
        clusters[i].kind == Kind::pointwise && !users.empty() && std::ranges::all_of(users, is_collective);
    if (!is_collective(i) && !prepares && clusters[i].kind != Kind::host) continue;
    ready[i] = -1;
    for (const int need : dependences.needs(i)) ready[i] = std::max(ready[i], ready[need]);
    if (is_collective(i)) anchor[i] = ready[i];
  }
  return anchor;
}

}  // namespace

Block in_running_order(const Context& context, Block clusters, const Dependences& dependences) {
  const Graph& graph = context.graph;
  Block block;
  std::vector<bool> is_placed(clusters.size());
  const auto place_with_needs = [&](int first) {
    for (std::vector<std::pair<int, size_t>> path{{first, 0}}; !path.empty();) {
      auto& [cluster, next] = path.back();
      if (!is_placed[cluster] && next < dependences.needs(cluster).size()) {
        path.emplace_back(dependences.needs(cluster)[next++], 0);
        continue;
      }
      if (!is_placed[cluster]) block.push_back(std::move(clusters[cluster]));
      is_placed[cluster] = true;
      path.pop_back();
    }
  };
  std::unordered_set<Value> new_values;
  for (const Parameter& parameter : context.program.parameters)
    if (parameter.new_value >= 0) new_values.insert(storage_of(graph, graph.root().results[parameter.new_value]));
  std::vector<int> early, late;
  for (int i = 0; i < std::ssize(clusters); ++i) {
    const Cluster& cluster = clusters[i];
    if (cluster.items.empty()) continue;
    const bool is_fill = (cluster.kind == Kind::pointwise || cluster.kind == Kind::allocation) &&
                         cluster.reads.empty() && !cluster.can_fail;
    const bool updates =
        cluster.needs_health || std::ranges::any_of(cluster.stores, [&](Value v) { return new_values.contains(v); });
    std::vector<int>& list = is_fill || updates ? late : early;
    list.push_back(i);
  }
  const std::vector<int> anchor = anchors(clusters, dependences);
  std::ranges::sort(early, {}, [&](int i) { return std::pair(anchor[i], i); });
  for (int i : joined(early, late)) place_with_needs(i);
  return block;
}

}  // namespace tfc::compiler
