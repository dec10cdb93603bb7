#pragma once

// A loop whose rounds each touch a few numbers would spend all its time on launches. It becomes a kernel of one thread,
// which updates the loop's large tensors where they lie:
//
//   x = loop(n, x, |i, x| scatter(x, f(gather(x, i - 1)), i))      ->      x = launch(x, loop(n, ...))
//
// A launch cannot be interrupted, so one runs only so many rounds, and the host's loop repeats it.

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Nothing if there is no such loop. The graph must be simplified and expanded.
std::optional<Graph> launch_serial_loops(const Graph& graph);

}  // namespace tfc::ir
