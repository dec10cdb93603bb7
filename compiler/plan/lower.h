#pragma once

// From clusters to a Plan: each buffer is allocated before the cluster that stores it and released after its last
// reader.
//
//   reduction: reads x; stores s             allocate s;  launch 0 x s
//   pointwise: reads x, s; stores y    ->    reuse y x;   launch 1 x s y;  release s

#include "compiler/cluster/cluster.h"
#include "compiler/emit/launch.h"
#include "compiler/plan/compiled.h"

namespace tfc::compiler {

Compiled lower(const Context& context, const Block& block, Scheduler& scheduler);

/// What people are told about a kernel, but for the figures that the Plan computes.
rt::KernelInfo describe(const Context& context, const Cluster& cluster, const Launch& launch);
/// The least bytes that the cluster moves, its operations on floats, and about how many instructions it takes.
ir::Size bytes_moved(const Context& context, const Cluster& cluster);
ir::Size flops(const Context& context, const Cluster& cluster);
ir::Size instructions(const Context& context, const Cluster& cluster);

}  // namespace tfc::compiler
