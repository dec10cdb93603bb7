#pragma once

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::compiler {

/// The instructions that one element of an elementwise op takes on this target. It refines the cost in ir/ops.def.
double instructions_of(const ir::Graph& graph, const ir::Node& node, const TargetInfo& target);

}  // namespace tfc::compiler
