#pragma once

// One launch of a kernel for all elements of a batch. Each element gets its own run of groups, and its own slice of
// each buffer:
//
//   y = launch(n, y, {                      ys = launch(batch * n, ys, {
//     g = group_id                  ->        element = group_id / n;  g = group_id % n
//     write(y, x[g], g)})                     write(ys, xs[element][g], element, g)})

#include <unordered_set>

#include "compiler/ir/rewriter.h"

namespace tfc::ir {

/// Whether all elements have as many groups, and the kernel reaches its buffers only entry by entry.
bool can_batch_launch(const Graph& graph, Value launch, const std::unordered_set<Value>& varying);

/// The launch's results, with the batch's axes. `outer` has the new form of each value from outside the launch, which
/// has those axes too if the value is `varying`.
Values batch_launch(const Rewriter& outer, Value launch, const Sizes& batch, const std::unordered_set<Value>& varying);

}  // namespace tfc::ir
