#pragma once

#include "compiler/backend/llvm/lanes.h"
#include "compiler/ir/op.h"

namespace tfc::cpu {

/// An elementwise op on operands that are all scalars or all vectors, apart from select's condition. It neither traps
/// nor gives poison, since inactive lanes hold anything. `operand` is the dtype of the last of `x`.
llvm::Value* emit_elementwise(LaneBuilder& b, ir::Op op, DType operand, DType result, const LlvmValues& x);

}  // namespace tfc::cpu
