#pragma once

// A thread's loop often reads at `start + round`, where data decide the start and the number of rounds. One test before
// the loop then stands for the check of each round:
//
//   loop(n, |k| x[start + k])   ->   cond(0 <= start && n <= len(x) - start, the loop unchecked, the loop as it was)
//
// The second copy keeps the meaning of a negative index, and the error of the round that first goes too far.

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// For innermost loops only, so that no code is copied twice. Nothing if there is no such loop.
std::optional<Graph> check_bounds_before_loops(const Graph& graph);

}  // namespace tfc::ir
