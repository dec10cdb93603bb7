#include "compiler/fusion/prices.h"

#include <algorithm>

namespace tfc::compiler {

Prices::Prices(const TargetInfo& target) {
  const Machine& machine = target.machine;
  instruction_rate = machine.processors * machine.instruction_rate * target.subgroup_size;
  // A kernel that waits for memory does half as much arithmetic meanwhile for next to nothing.
  // A CPU also reads each line that it is about to write.
  byte = instruction_rate / machine.memory_rate / 2 * (target.is_gpu ? 1 : 1.5);
  launch = instruction_rate * machine.launch_seconds / (target.is_gpu ? 4 : 16);
  hidden_compute = 2.5 * byte;
  scalar_reuse = target.is_gpu ? 8 : 1024;
  tile = target.is_gpu ? 32 : 128;
  hidden_scalar = target.is_gpu ? 24 : 100;
}

double typical_elements(const ir::Graph& graph, ir::Value v) {
  if (graph[v].results > 0) v = ir::Graph::result(v, 0);
  return static_cast<double>(std::max<int64_t>(graph.typical(graph.type(v).numel()), 1));
}

}  // namespace tfc::compiler
