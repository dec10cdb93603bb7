#include "compiler/ir/kernel_access.h"

#include <algorithm>

namespace tfc::ir {

Access::Access(const Graph& graph, Value v) {
  const Node& node = graph[v];
  const auto attribute = [&](size_t i) { return i < node.ints.size() ? node.ints[i] : 0; };
  buffer = node.args[0];
  index = node.args[1];
  mask = node.args[2];
  if (node.op == Op::store || node.op == Op::atomic) value = node.args[3];
  if (node.op == Op::atomic) expected = node.args[4];
  dtype = graph.dtype(buffer);
  offset = attribute(0);
  order = static_cast<Order>(attribute(1));
  alignment = std::max<int64_t>(attribute(2), 1);
  if (node.op == Op::load_wide) count = node.results;
  if (node.op == Op::store) count = static_cast<int64_t>(node.args.size()) - 3;
  if (node.op == Op::prefetch) count = attribute(3);
  if (node.op == Op::atomic) atomic = static_cast<Atomic>(attribute(3));
}

bool loads_from_memory(const Graph& graph, Value v) {
  if (graph[v].op != Op::load && graph[v].op != Op::load_wide) return false;
  const Op buffer = graph[Access(graph, v).buffer].op;
  return buffer != Op::group_buffer && buffer != Op::local_buffer;
}

bool has_slow_path(Op op) {
  constexpr Op with_branches[] = {Op::div, Op::sqrt, Op::sin,   Op::cos,  Op::tan,
                                  Op::pow, Op::fmod, Op::atan2, Op::hypot};
  return std::ranges::count(with_branches, op) > 0;
}

std::vector<bool> written_buffers(const Kernel& kernel) {
  const Graph& graph = kernel.body;
  std::vector<bool> written(graph.size());
  for (const Node& node : graph.nodes) {
    if (node.op != Op::store && node.op != Op::atomic && node.op != Op::fail) continue;
    const Node& buffer = graph[node.args[0]];
    const bool is_loop_carry = buffer.op == Op::param && buffer.parent != 0;
    const bool is_chosen_at_run_time = is_loop_carry || buffer.op == Op::select || buffer.op == Op::result;
    if (is_chosen_at_run_time) return std::vector<bool>(graph.size(), true);  // It could be any buffer.
    written[node.args[0]] = true;
  }
  return written;
}

}  // namespace tfc::ir
