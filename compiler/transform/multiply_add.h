#pragma once

// Decides, once and for all, which products are added without being rounded first.
//
//   p = mul a, b                   p = mul a, b
//   q = mul c, d                   s = fma c, d, p
//   s = add p, q          =>       t = summand p, s
//   t = mul p, s                   u = reduce add, t
//   u = reduce add, t
//
// A product is fused only if nothing else uses it, so `p` stays. Later passes may compute a value in several kernels,
// and a back end that fused as it saw fit could give each copy different bits: `x == max(x)` might then hold nowhere.
// So back ends fuse nothing.

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// The graph must be simplified, since a dead use counts like any other.
Graph fuse_multiply_adds(const Graph& graph);

}  // namespace tfc::ir
