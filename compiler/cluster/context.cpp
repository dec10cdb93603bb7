#include "compiler/cluster/context.h"

#include <utility>

namespace tfc::compiler {

Context::Context(const Specialised& specialised, const TargetInfo& machine, Placement placed, bool is_deterministic)
    : program(specialised),
      graph(specialised.graph),
      target(machine),
      deterministic(is_deterministic),
      placement(std::move(placed)) {
  for (size_t i = 0; i < program.parameters.size(); ++i) parameters_[graph.root().params[i]] = &program.parameters[i];
}

const Parameter* Context::parameter(ir::Value v) const {
  const auto found = parameters_.find(v);
  return found == parameters_.end() ? nullptr : found->second;
}

}  // namespace tfc::compiler
