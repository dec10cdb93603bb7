#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/text.h"
#include "compiler/plan/lower.h"

namespace tfc::compiler {

using namespace ir;

rt::KernelInfo describe(const Context& context, const Cluster& cluster, const Launch& launch) {
  const Graph& graph = context.graph;
  const Node& main = graph[cluster.op()];
  rt::KernelInfo info{.name = cluster.kind == Cluster::Kind::launch ? graph.texts[main.ints[2]] : "",
                      .parameters = static_cast<int>(launch.arguments.size()),
                      .can_fail = std::ranges::count(launch.kernel.body.nodes, Op::fail, &Node::op) > 0,
                      .schedule = launch.schedule};
  if (info.name.empty()) info.name = launch.schedule.substr(0, launch.schedule.find_first_of(":,"));
  const auto add_line = [&](const Location& where) {
    const auto is_here = [&](const Location& line) { return line.file == where.file && line.line == where.line; };
    if (where && std::ranges::none_of(info.lines, is_here)) info.lines.push_back(where);
  };
  for (const Item& item : cluster.items) {
    add_line(graph[item.op].where);
    if (info.region.empty() && graph[item.op].label >= 0) info.region = graph.texts[graph[item.op].label];
  }
  for (const Node& node : launch.kernel.body.nodes)
    if (node.op != Op::param && node.op != Op::constant) add_line(node.where);
  for (Value v : cluster.stores) {
    const auto reason = context.placement.reasons.find(graph.producer(v));
    const bool has_reason = reason != context.placement.reasons.end();
    if (!has_reason && std::ranges::count(graph.regions[graph[v].parent].results, v) > 0) continue;
    info.notes.push_back(fmt::format("{} from line {} is stored: {}", to_string(graph.type(v)), graph[v].where.line,
                                     has_reason ? reason->second : "its users do not fit this kernel's schedule"));
  }
  return info;
}

Size bytes_moved(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  const bool is_sparse = cluster.kind == Cluster::Kind::scatter;
  Size bytes = is_sparse ? cluster.columns * size_of(graph.dtype(cluster.op())) : 0;
  for (Value v : joined(cluster.reads, is_sparse ? Values{} : cluster.stores)) {
    const Size count = graph.type(v).numel();
    const bool may_skip = cluster.kind == Cluster::Kind::pointwise && std::ranges::count(cluster.stores, v) == 0;
    bytes = bytes + (may_skip ? min(count, cluster.columns) : count) * size_of(graph.dtype(v));
  }
  return bytes;
}

Size operations(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  const Node& main = graph[cluster.op()];
  if (main.op == Op::contract) return cluster.columns * graph.shape(main.args[0]).back() * 2;
  if (main.op == Op::launch || main.op == Op::foreach) return 0;
  // Ranges are taken to share the elements out between them.
  if (main.op == Op::reduce && is_ranged(main)) return (cluster.rows + cluster.columns) * cluster.cost();
  return cluster.rows * cluster.columns * cluster.cost();
}

}  // namespace tfc::compiler
