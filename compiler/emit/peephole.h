#pragma once

// The last pass over a kernel. Schedules and users write one element at a time; this joins neighbouring accesses into
// wide ones. For a GPU it also reports checks together.
//
//   a = load(x, i)
//   b = load(x, i + 1)     ->     (a, b) = load_wide(x, i)

#include "compiler/ir/kernel.h"
#include "compiler/target.h"

namespace tfc::compiler {

ir::Graph peephole(const ir::Kernel& kernel, const TargetInfo& target);

}  // namespace tfc::compiler
