#pragma once

// From groups to a Plan: each buffer is allocated before the group that stores it and released after its last reader.

#include "compiler/compile.h"
#include "compiler/fusion/group.h"
#include "compiler/lower/launch.h"

namespace tfc::compiler {

Compiled lower(const Context& context, const Block& block);

/// What people are told about a kernel, but for the figures that the Plan computes.
rt::KernelInfo describe(const Context& context, const Group& group, const Launch& launch);
/// The least bytes that the group moves, and its arithmetic.
ir::Size bytes_moved(const Context& context, const Group& group);
ir::Size operations(const Context& context, const Group& group);

}  // namespace tfc::compiler
