#pragma once

// A schedule decides which thread handles which elements of a group. The Evaluator says what an element is.

#include "compiler/fusion/group.h"
#include "compiler/lower/launch.h"

namespace tfc::compiler {

/// One launch, or one and another that finishes its work.
std::vector<Launch> schedule(const Context& context, const Group& group);

Launch schedule_pointwise(const Context& context, const Group& group);
/// Nothing if no transposed view is worth tiles.
std::optional<Launch> schedule_transpose(const Context& context, const Group& group);
std::vector<Launch> schedule_reduction(const Context& context, const Group& group);
Launch schedule_scan(const Context& context, const Group& group);
Launch schedule_scatter(const Context& context, const Group& group);
Launch schedule_cpu_product(const Context& context, const Group& group);
Launch schedule_gpu_product(const Context& context, const Group& group);
Launch schedule_foreach(const Context& context, const Group& group);

/// The operands of a foreach whose buffers this result may take.
ir::Values member_donors(const ir::Graph& graph, const Group& group, ir::Value stored);

}  // namespace tfc::compiler
