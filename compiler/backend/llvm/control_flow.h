#pragma once

// Control flow that all lanes follow alike becomes branches. Any other becomes masks, and is skipped where no lane is
// left in them.

#include "compiler/backend/llvm/widened.h"

namespace tfc::cpu {

using RegionEmitter = FunctionRef<void(const ir::Region&)>;

void emit_cond(LaneBuilder& b, WidenedValues& values, ir::Value v, RegionEmitter emit_region);
void emit_loop(LaneBuilder& b, WidenedValues& values, ir::Value v, RegionEmitter emit_region);

}  // namespace tfc::cpu
