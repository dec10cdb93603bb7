#pragma once

// `where(i < n, x[i], 0)` is fine: a read is checked only where its side is selected. So a read that reaches a select
// does not fail on the spot. Its failure travels beside its value, is selected with it, and is raised by a `guard` at
// the first op that cannot pass it on.
//
//   v = gather(x, i), or fail                v = gather(x, i), or 0
//   y = select(i < n, v, 0)          ->      failed = select(i < n, is_out_of_range(i), false)
//                                            y = guard(select(i < n, v, 0), failed)

#include "compiler/ir/graph.h"

namespace tfc::ir {

Graph guard_reads(const Graph& graph);

/// Where a gather, scatter or buffer access is out of range, with the first such index and its axis's size.
struct OutOfRange {
  Value fails, index, size;
};
class Builder;
OutOfRange out_of_range(Builder& builder, const Sizes& extents, const Values& indices, Value mask);

}  // namespace tfc::ir
