#pragma once

#include <llvm/Target/TargetMachine.h>

#include "compiler/backend/llvm/lanes.h"
#include "compiler/backend/llvm/llvm_backend.h"

namespace tfc::cpu {

/// This thread's own, which it keeps until it asks for another processor's.
llvm::TargetMachine& machine_for(const Processor& processor);
Features features_of(const llvm::TargetMachine& machine);

}  // namespace tfc::cpu
