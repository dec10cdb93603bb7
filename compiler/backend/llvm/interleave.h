#pragma once

#include "compiler/ir/graph.h"

namespace tfc::cpu {

/// Reorders arithmetic so that independent chains take turns. A maths function is a chain of dozens of steps, each of
/// which waits for the last, and a processor does not look far enough ahead to find the next one by itself.
void interleave(ir::Graph& kernel);

}  // namespace tfc::cpu
