#pragma once

// On a GPU, a division or a maths function has a branch for its rare cases, and NVIDIA's assembler moves no load across
// a branch. A thread that takes several elements would then wait for memory once for each. So its loads go first:
//
//   a = load(x, i)                a = load(x, i)
//   p = div(a, s)          ->     b = load(x, i + 256)
//   b = load(x, i + 256)          p = div(a, s)
//   q = div(b, s)                 q = div(b, s)

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// Reorders only the regions' lists of nodes, so the kernel must be copied afterwards to get ascending ids again.
void hoist_loads(ir::Graph& kernel);

}  // namespace tfc::compiler
