#pragma once

// A sum whose terms need another reduction along the same axis takes a second pass over the row. Where the terms
// separate into a part from the row and a part from that reduction, one pass over a tuple does:
//
//   r = max(c)                            (m, s) = reduce((c, v), online softmax)
//   y = sum(exp(c - r) / t * v)     ->    y = s * exp(m - r) / t
//
//   r = sum(x) / n                        (n, mean, squares) = reduce((1, x, 0), Chan's combiner)
//   y = sum((x - r) * (x - r))      ->    y = squares + n * (mean - r)^2
//
// Both hold for any r and t that are the same along the row, whatever views, casts and factors lie between. An online
// softmax keeps the greatest c so far, and scales its sum down whenever that grows. If r and t are the maximum and the
// total of that very softmax, the tuple yields them too. The rows may be segments, as in the pooling of jagged rows.

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Nothing if there is no such sum. A row that is contiguous, is read by one result only, and has at most
/// `longest_kept` elements is left alone: it stays in registers, where a second pass costs less than these combiners.
std::optional<Graph> merge_dependent_reductions(const Graph& graph, int64_t longest_kept);

}  // namespace tfc::ir
