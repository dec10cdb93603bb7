#pragma once

// The gradient of a `tabulate` with loops is a `thread_sum`: each thread goes back through its own rounds, and adds to
// the cotangents of what it has read. That becomes one launch.
//
// On a GPU the threads add with atomics. On a CPU they are cut into a number of parts that follows from the sizes
// alone. Each part adds to a copy of its own, and the copies are summed in order, so the bits are the same for any
// number of cores.
//
// For the gradient of `tabulate(n, |i| loop(... x[j] ...))`, on a GPU:
//
//   dx = thread_sum(n, |i, buffer|              dx = launch(zeros, |buffer|
//     loop(... put(buffer, g, j)))      ->        i = the thread's number;  loop(... atomic add g to buffer[j]))
//
// Where a thread cannot hold its values, or a GPU must be deterministic, the op's region on whole tensors is used.

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::ir {

/// The graph must be simplified.
Graph lower_thread_sums(const Graph& graph, const compiler::TargetInfo& target, bool deterministic);

}  // namespace tfc::ir
