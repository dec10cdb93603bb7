#pragma once

// Rewrites ops into the forms that fuse and schedule best at their sizes: `tabulate` and short lists of `foreach` into
// plain ops, thin products into reductions, stacks of slices into windows, and masked reductions into ranged ones.
//
//   y = tabulate(n, |i| x[i] * 2)          ->     y = gather(x, iota(n)) * 2
//   y = contract(a [1, k], b [k, n])       ->     y = sum(broadcast(a) * transpose(b))

#include "compiler/ir/graph.h"

namespace tfc::compiler {

ir::Graph expand(const ir::Graph& graph);

}  // namespace tfc::compiler
