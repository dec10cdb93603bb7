#pragma once

// compiler/fusion decides which values are stored, and which ops share a kernel. It may use schedule/, for estimates,
// and the folders below that: emit/, cluster/, autodiff/, transform/, ir/, shape/ and runtime/.
//
// It has two passes. `place` (placement.h) inlines cheap values into their users. `fuse` then takes the ops that
// remain. They join one kernel where that is legal (joining.h), and where its estimate clearly beats that of two.
// For `y = x / sum(x, axis=1, keepdims=True)`:
//
//   x of [100000, 100]      reduction: sum, y       one kernel, which keeps each row in registers
//   x of [4, 10000000]      reduction: sum          apart, since one kernel could use only four groups
//                           pointwise: y
//
// `fuse` starts from a cluster for each op (single_clusters.h), and ends by sorting its clusters (running_order.h).

#include "compiler/schedule/scheduler.h"

namespace tfc::compiler {

Block fuse(const Context& context, Scheduler& scheduler);

/// For a program with collectives: has the ranks agree after the last cluster that can fail, so that the variables
/// which are written from there on change on all ranks or on none.
void add_agreement(Block& block);

/// The estimates of its kernels together, with a guess for the rounds of a loop that may end early.
double estimated_seconds(const ir::Graph& graph, const Block& block, Scheduler& scheduler);

}  // namespace tfc::compiler
