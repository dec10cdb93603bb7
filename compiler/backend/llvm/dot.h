#pragma once

#include "compiler/backend/llvm/lanes.h"

namespace tfc::cpu {

/// The op `dot` on vectors. The processor must list `fields` among its `dot_fields`, and have vectors of this width.
llvm::Value* emit_dot(LaneBuilder& b, DType fields, llvm::Value* left, llvm::Value* right, llvm::Value* sum);

}  // namespace tfc::cpu
