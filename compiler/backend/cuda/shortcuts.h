#pragma once

// A root takes a GPU one instruction, and several more to be rounded correctly or to handle subnormal numbers. Those
// are left out where the operand shows that they cannot matter.

#include "compiler/ir/graph.h"

namespace tfc::cuda {

/// The function of the prelude that may stand for the op, or null.
const char* shortcut_for(const ir::Graph& graph, ir::Value v);

}  // namespace tfc::cuda
