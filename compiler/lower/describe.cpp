#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/text.h"
#include "compiler/lower/lower.h"

namespace tfc::compiler {

using namespace ir;

rt::KernelInfo describe(const Context& context, const Group& group, const Launch& launch) {
  const Graph& graph = context.graph;
  const Node& main = graph[group.op()];
  rt::KernelInfo info{.name = group.kind == Group::Kind::launch ? graph.texts[main.ints[2]] : "",
                      .parameters = static_cast<int>(launch.arguments.size()),
                      .can_fail = std::ranges::count(launch.kernel.body.nodes, Op::fail, &Node::op) > 0,
                      .schedule = launch.schedule};
  if (info.name.empty()) info.name = launch.schedule.substr(0, launch.schedule.find_first_of(":,"));
  const auto add_line = [&](const Location& where) {
    const auto is_here = [&](const Location& line) { return line.file == where.file && line.line == where.line; };
    if (where && std::ranges::none_of(info.lines, is_here)) info.lines.push_back(where);
  };
  for (const Item& item : group.items) {
    add_line(graph[item.op].where);
    if (info.region.empty() && graph[item.op].label >= 0) info.region = graph.texts[graph[item.op].label];
  }
  for (const Node& node : launch.kernel.body.nodes)
    if (node.op != Op::param && node.op != Op::constant) add_line(node.where);
  for (Value v : group.stores) {
    const auto reason = context.placement.reasons.find(graph.producer(v));
    const bool has_reason = reason != context.placement.reasons.end();
    if (!has_reason && std::ranges::count(graph.regions[graph[v].parent].results, v) > 0) continue;
    info.notes.push_back(fmt::format("{} from line {} is stored: {}", to_string(graph.type(v)), graph[v].where.line,
                                     has_reason ? reason->second : "its users do not fit this kernel's schedule"));
  }
  return info;
}

Size bytes_moved(const Context& context, const Group& group) {
  const Graph& graph = context.graph;
  const bool is_sparse = group.kind == Group::Kind::scatter;
  Size bytes = is_sparse ? group.columns * size_of(graph.dtype(group.op())) : 0;
  for (Value v : joined(group.reads, is_sparse ? Values{} : group.stores)) {
    const Size count = graph.type(v).numel();
    const bool may_skip = group.kind == Group::Kind::pointwise && std::ranges::count(group.stores, v) == 0;
    bytes = bytes + (may_skip ? min(count, group.columns) : count) * size_of(graph.dtype(v));
  }
  return bytes;
}

Size operations(const Context& context, const Group& group) {
  const Graph& graph = context.graph;
  const Node& main = graph[group.op()];
  if (main.op == Op::contract) return group.columns * graph.shape(main.args[0]).back() * 2;
  if (main.op == Op::launch || main.op == Op::foreach) return 0;
  // Ranges are taken to share the elements out between them.
  if (main.op == Op::reduce && is_ranged(main)) return (group.rows + group.columns) * group.cost();
  return group.rows * group.columns * group.cost();
}

}  // namespace tfc::compiler
