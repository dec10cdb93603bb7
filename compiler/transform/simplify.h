#pragma once

// Tidies up after the other passes:
//
//   a = x * 1                           b = exp(x)
//   b = exp(a)                ->        y = b + b
//   c = exp(x)
//   unused = sin(c)
//   y = b + c

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// A copy without what no result or effect needs, down to single results and carries, and with the Builder's folding
/// and merging applied throughout. Symbols that have an entry in `sizes` are replaced. Parameters stay.
Graph simplify(const Graph& graph, const std::unordered_map<int, Size>& sizes = {});

}  // namespace tfc::ir
