#pragma once

// A schedule decides which thread handles which elements of a cluster. The Evaluator says what an element is.

#include "compiler/cluster/cluster.h"
#include "compiler/emit/launch.h"

namespace tfc::compiler {

/// One launch, or one and another that finishes its work.
std::vector<Launch> schedule(const Context& context, const Cluster& cluster);

Launch schedule_pointwise(const Context& context, const Cluster& cluster);
/// Nothing if no transposed view is worth tiles.
std::optional<Launch> schedule_transpose(const Context& context, const Cluster& cluster);
std::vector<Launch> schedule_reduction(const Context& context, const Cluster& cluster);
Launch schedule_scan(const Context& context, const Cluster& cluster);
Launch schedule_scatter(const Context& context, const Cluster& cluster);
Launch schedule_cpu_product(const Context& context, const Cluster& cluster);
Launch schedule_gpu_product(const Context& context, const Cluster& cluster);
Launch schedule_foreach(const Context& context, const Cluster& cluster);

/// The operands of a foreach whose buffers this result may take.
ir::Values member_donors(const ir::Graph& graph, const Cluster& cluster, ir::Value stored);

}  // namespace tfc::compiler
