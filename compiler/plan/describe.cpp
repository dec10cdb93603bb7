// A kernel's description for people: its name, its source lines, why its results are stored, and its work.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <set>
#include "compiler/ir/op_views.h"
#include "compiler/ir/text.h"
#include "compiler/plan/lower.h"

namespace tfc::compiler {

using namespace ir;

rt::KernelInfo describe(const Context& context, const Cluster& cluster, const Launch& launch) {
  const Graph& graph = context.graph;
  const Node& main = graph[cluster.op()];
  rt::KernelInfo info{.name = cluster.kind == Cluster::Kind::launch ? LaunchOp(main).name(graph) : "",
                      .parameters = static_cast<int>(launch.arguments.size()),
                      .can_fail = std::ranges::count(launch.kernel->body.nodes, Op::fail, &Node::op) > 0,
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
  for (const Node& node : launch.kernel->body.nodes)
    if (node.op != Op::param && node.op != Op::constant) add_line(node.where);
  for (Value v : cluster.stores) {
    std::vector<std::string> reasons;
    if (const auto placed = context.placement.reasons.find(graph.producer(v));
        placed != context.placement.reasons.end())
      reasons.emplace_back(placed->second);
    for (const auto& [value, refusal] : cluster.refusals)
      if (value == v && std::ranges::count(reasons, refusal) == 0) reasons.push_back(refusal);
    if (!reasons.empty())
      info.notes.push_back(fmt::format("{} from line {} is stored: {}", to_string(graph.type(v)), graph[v].where.line,
                                       fmt::join(reasons, ", and ")));
  }
  if (launch.bytes) return info;  // It only prepares or finishes the cluster's work.
  for (Value product : products_of(graph, cluster)) {
    const auto reason = context.program.unchained.find(graph[product].origin);
    if (reason == context.program.unchained.end()) continue;
    info.notes.push_back(fmt::format("{} from line {} is no part of a chain: {}", to_string(graph.type(product)),
                                     graph[product].where.line, reason->second));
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

Size flops(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  if (cluster.kind == Cluster::Kind::chain) return ChainLayout(context, cluster.op()).flops();
  Size total = 0;
  for (Value product : products_of(graph, cluster))
    total = total + cluster.columns * graph.shape(ContractOp(graph[product]).left()).back() * 2;
  // Ranges are assumed to partition the columns, as segments do.
  const bool has_ranges = cluster.kind == Cluster::Kind::reduction && has_range(graph, cluster);
  std::set<Value> counted;
  for (const Item& item : cluster.items) {
    const Size& domain = item.survey.domain;
    for (const Survey::Work& work : item.survey.work) {
      if (work.flops == 0 || !counted.insert(work.value).second) continue;
      // Each element of a value counts once, however many threads compute it. Thread code runs once for each cell.
      const Node& node = graph[work.value];
      Size elements = graph.type(node.op == Op::reduce || node.op == Op::scan ? node.args[0] : work.value).numel();
      if (graph[item.op].op == Op::tabulate && node.parent != graph[item.op].parent) elements = elements * domain;
      if (has_ranges && elements == domain && item.level != Item::Level::row) elements = cluster.rows + cluster.columns;
      total = total + elements * work.flops;
    }
  }
  return total;
}

Size instructions(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  const Node& main = graph[cluster.op()];
  if (main.op == Op::contract) return cluster.columns * graph.shape(main.args[0]).back() * 2;
  if (main.op == Op::chain) return flops(context, cluster);
  if (main.op == Op::launch || main.op == Op::foreach) return 0;
  // Ranges are assumed to partition the columns, as segments do.
  if (main.op == Op::reduce && FoldOp(main).is_ranged()) return (cluster.rows + cluster.columns) * cluster.cost();
  return cluster.rows * cluster.columns * cluster.cost();
}

}  // namespace tfc::compiler
