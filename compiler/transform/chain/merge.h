#pragma once

// Chains over the same columns of the same `dots` share one loop, unless one depends on the other:
//
//   (m) = chain(max of c)
//   (top, t) = chain(exponents c, total)       ->     (top, t, s) = chain(exponents c, total, product), and m is top
//   (top, s) = chain(exponents c, product)
//
// The joint chain stands where the last of them did, and what uses the earlier ones moves behind it.

#include "compiler/ir/graph.h"

namespace tfc::ir {

Graph merge_chains(const Graph& graph);

}  // namespace tfc::ir
