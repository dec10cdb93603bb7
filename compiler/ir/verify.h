#pragma once

#include "compiler/ir/kernel.h"

namespace tfc::ir {

/// Fails, naming the node, unless every op belongs to the level, is typed as ops.def says, and uses only values in
/// scope. Sizes that differ only symbolically pass, since a check at run time may be what makes them equal.
void verify(const Graph& graph);
void verify(const Kernel& kernel);

/// Fails, at the place of the first buffer that does not fit, if a group needs more than `limit` bytes of group memory.
void check_group_memory(const Kernel& kernel, int64_t limit);

/// Fails at the place of a barrier under control flow that can differ within a group, or of a subgroup op under control
/// flow that can differ within a subgroup.
void check_barriers(const Kernel& kernel);

}  // namespace tfc::ir
