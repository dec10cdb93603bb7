#pragma once

// A matrix times a vector takes only a few microseconds, so a launch of its own for the norm before it or the gate
// after it costs much. Two rewrites let both join its kernel:
//
//   r = rsqrt(sum(x * x))                            ->     r = rsqrt(sum(broadcast(x * x), axis=1))
//   y = sum(w * (x * r), axis=1)                            y = sum(w * x, axis=1) * r
//
//   y = sum(w * x, axis=1)                           ->     z = silu(sum(w[:h] * x, axis=1)) * sum(w[h:] * x, axis=1)
//   z = silu(y[:h]) * y[h:]
//
// In the first, each row adds up the norm again, from the elements of x that it loads anyway.

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Nothing if neither applies.
std::optional<Graph> join_norms_and_gates(const Graph& graph);

}  // namespace tfc::ir
