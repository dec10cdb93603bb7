#include "compiler/backend/llvm/widened.h"

#include <algorithm>

namespace tfc::cpu {
namespace {

bool passes_on_local_buffer(const ir::Graph& graph) {
  const auto has_local = [&](const ir::Values& values) {
    return std::ranges::any_of(values, [&](ir::Value v) { return graph[v].op == ir::Op::local_buffer; });
  };
  const auto takes_local = [&](const ir::Node& node) {
    return (node.op == ir::Op::select || node.op == ir::Op::loop) && has_local(node.args);
  };
  return std::ranges::any_of(graph.nodes, takes_local) ||
         std::ranges::any_of(graph.regions, [&](const ir::Region& region) { return has_local(region.results); });
}

}  // namespace

WidenedValues::WidenedValues(const ir::Kernel& kernel, ir::Uniformity::Arguments arguments, LaneBuilder& builder)
    : graph(kernel.body),
      uniformity(kernel, ir::Uniformity::Scope::subgroup, arguments),
      b_(builder),
      forms_(graph.size()),
      interleaves_(builder.width > 1 && !passes_on_local_buffer(graph)) {}

void WidenedValues::set(ir::Value v, llvm::Value* x) {
  if (has_first(v)) set_first(v, b_.in_lane(x, b_.getInt32(0)));
  if (has_vector(v)) set_vector(v, b_.spread(x));
}

LlvmValues WidenedValues::pack(const ir::Values& values, const ir::Values& targets) const {
  LlvmValues packed;
  for (size_t i = 0; i < values.size(); ++i) {
    if (has_first(targets[i])) packed.push_back(first(values[i]));
    if (has_vector(targets[i])) packed.push_back(vector(values[i]));
  }
  return packed;
}

void WidenedValues::unpack(const ir::Values& targets, const LlvmValues& packed) {
  auto next = packed.begin();
  for (ir::Value target : targets) {
    if (has_first(target)) set_first(target, *next++);
    if (has_vector(target)) set_vector(target, *next++);
  }
}

}  // namespace tfc::cpu
