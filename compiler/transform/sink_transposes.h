#pragma once

// Moves transposes past the elementwise work on them, so that it is done, and perhaps stored, in the order of memory.
// A reduction works along its last axis, so `var(x, axis=0)` and its gradient are traced on the transpose of x:
//
//   t = transpose(x)                      d = x - transpose(broadcast(m))
//   d = t - broadcast(m)          ->      dx = d * transpose(broadcast(g))
//   dx = transpose(d * broadcast(g))

#include "compiler/ir/graph.h"

namespace tfc::ir {

Graph sink_transposes(const Graph& graph);

}  // namespace tfc::ir
