#pragma once

// Casts between f32 and the bits of an f16 or bf16, on scalars or vectors. They round to nearest even, and are written
// out where LLVM would call a library.

#include "compiler/backend/llvm/lanes.h"

namespace tfc::cpu {

llvm::Value* half_to_float(LaneBuilder& b, DType half, llvm::Value* bits);
llvm::Value* float_to_half(LaneBuilder& b, DType half, llvm::Value* x);

}  // namespace tfc::cpu
