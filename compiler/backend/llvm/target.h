#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <string>

#include "compiler/backend/llvm/lanes.h"
#include "compiler/backend/llvm/llvm_backend.h"

namespace tfc::cpu {

/// The target triple, as most of LLVM's functions take it. A few changed type only in LLVM 22.
#if LLVM_VERSION_MAJOR >= 21
using TripleArgument = llvm::Triple;
#else
using TripleArgument = std::string;
#endif

/// This thread's own TargetMachine, which stays valid until the thread asks for another processor's.
llvm::TargetMachine& machine_for(const Processor& processor);
Features features_of(const llvm::TargetMachine& machine);
/// On Arm, where the TargetMachine is a generic one with added features, has LLVM schedule the module's functions for
/// the actual processor.
void tune(llvm::Module& module, const Processor& processor);

}  // namespace tfc::cpu
