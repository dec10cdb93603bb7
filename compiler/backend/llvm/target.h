#pragma once

#include <llvm/Config/llvm-config.h>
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
TripleArgument process_triple();

/// This thread's own, which it keeps until it asks for another processor's.
llvm::TargetMachine& machine_for(const Processor& processor);
Features features_of(const llvm::TargetMachine& machine);

}  // namespace tfc::cpu
