#include "compiler/transform/threads/in_place.h"

#include <algorithm>

#include "compiler/ir/op_views.h"

namespace tfc::ir {

bool has_at_most(const Type& type, int64_t elements) {
  return type.numel().is_constant() && type.numel().constant() <= elements;
}

bool fits_one_thread(const Graph& graph, const Region& region) {
  return std::ranges::all_of(region.nodes, [&](Value v) {
    const Node& node = graph[v];
    if (node.op == Op::foreach || node.op == Op::read_size) return false;
    const bool is_control_flow = node.op == Op::cond || node.op == Op::loop;
    const auto fits = [&](Value result) { return has_at_most(graph.type(result), most_local_elements); };
    if (is_control_flow && !std::ranges::all_of(graph.results(v), fits)) return false;
    return std::ranges::all_of(node.regions, [&](RegionId id) { return fits_one_thread(graph, graph.regions[id]); });
  });
}

bool is_read_at_once(const Graph& graph, Value v) {
  return (graph[v].op == Op::gather || graph[v].op == Op::slice) && has_at_most(graph.type(v), most_local_elements);
}

Versions::Versions(const Graph& graph) : graph_(graph), uses_(graph.size()), owners_(graph.regions.size(), no_value) {
  for (Value v = 0; v < graph.size(); ++v) {
    for (Value x : graph[v].args) uses_[x].push_back({v, graph[v].parent});
    for (RegionId region : graph[v].regions) owners_[region] = v;
  }
  for (RegionId region = 0; region < std::ssize(graph.regions); ++region)
    for (Value x : graph.regions[region].results) uses_[x].push_back({no_value, region});
}

bool Versions::are_in_other_branches(RegionId first, RegionId second) const {
  for (RegionId a = first; a > 0; a = graph_.regions[a].parent)
    for (RegionId b = second; b > 0; b = graph_.regions[b].parent)
      if (a != b && owners_[a] == owners_[b]) return true;
  return false;
}

bool Versions::comes_before(Value read, Use last) const {
  if (last.op == no_value) return read < owners_[last.region];
  for (RegionId region = graph_[read].parent; region > 0; region = graph_.regions[region].parent)
    if (owners_[region] == last.op) return false;
  return read < last.op;
}

bool Versions::ends_at(Value version, Use last) const {
  // If the use is in a loop or a thread's body that the version comes from outside of, the next round needs it again.
  for (RegionId region = last.region; region != graph_[version].parent; region = graph_.regions[region].parent)
    if (graph_.regions[region].kind != Region::Kind::branch) return false;
  if (std::ranges::count(uses_[version], last) != 1) return false;
  return std::ranges::all_of(uses_[version], [&](const Use& use) {
    if (use == last || are_in_other_branches(use.region, last.region)) return true;
    return use.op != no_value && is_read_at_once(graph_, use.op) &&
           std::ranges::count(tail(graph_[use.op].args, 1), version) == 0 && comes_before(use.op, last);
  });
}

Value Versions::entry_to(RegionId branch, int result) const {
  Value version = graph_.regions[branch].results[result];
  if (!ends_at(version, {no_value, branch})) return no_value;
  while (version != no_value && graph_[version].parent == branch) version = predecessor(version);
  return version;
}

Value Versions::predecessor(Value version) const {
  if (const auto known = predecessors_.find(version); known != predecessors_.end()) return known->second;
  const Value op = graph_.producer(version);
  const Node& node = graph_[op];
  const int which = version - op - 1;
  Value old = no_value;
  if (node.op == Op::scatter) old = ScatterOp(node).table();
  if (node.op == Op::loop) old = LoopOp(node).initial(which);
  if (old != no_value && !ends_at(old, op)) old = no_value;
  if (node.op == Op::cond && entry_to(node.regions[0], which) == entry_to(node.regions[1], which))
    old = entry_to(node.regions[0], which);
  predecessors_[version] = old;
  return old;
}

bool Versions::is_carried_in_place(Value loop, int carry) const {
  const Region& body = graph_.region_of(loop);
  Value version = body.results[carry + 1];
  while (version != no_value && version != body.params[carry + 1]) version = predecessor(version);
  return version != no_value;
}

}  // namespace tfc::ir
