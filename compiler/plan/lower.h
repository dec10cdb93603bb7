#pragma once

// compiler/plan turns clusters into a Plan, the host's program. It is the compiler's top layer of passes, and may use
// fusion/, schedule/ and all the folders below those.
//
// Each cluster is scheduled and launched. Each buffer is allocated before the cluster that stores it, and released
// after its last reader. A result takes the buffer of an operand that dies in its kernel, where that is safe:
//
//   reduction: reads x; stores s             allocate s;  launch 0 x s
//   pointwise: reads x, s; stores y    ->    reuse y x;   launch 1 x s y;  release s

#include "compiler/cluster/cluster.h"
#include "compiler/emit/launch.h"
#include "compiler/plan/compiled.h"

namespace tfc::compiler {

Compiled lower(const Context& context, const Block& block, Scheduler& scheduler);

/// What `tfc explain` and profiles say about a kernel, without its bytes and flops, which the Plan computes.
rt::KernelInfo describe(const Context& context, const Cluster& cluster, const Launch& launch);
/// The least bytes that the cluster moves, its operations on floats, and about how many instructions it takes.
ir::Size bytes_moved(const Context& context, const Cluster& cluster);
ir::Size flops(const Context& context, const Cluster& cluster);
ir::Size instructions(const Context& context, const Cluster& cluster);

}  // namespace tfc::compiler
