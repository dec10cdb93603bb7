#pragma once

#include "compiler/ir/graph.h"

namespace tfc::cpu {

/// Reorders arithmetic so that independent dependency chains take turns. A maths function is dozens of steps, each of
/// which waits for the last, and a processor does not look far enough ahead to find the next function by itself:
///
///   a1 = f(x); a2 = g(a1); b1 = f(y); b2 = g(b1)     ->     a1 = f(x); b1 = f(y); a2 = g(a1); b2 = g(b1)
void interleave(ir::Graph& kernel);

}  // namespace tfc::cpu
