#pragma once

#include <string>

#include "compiler/backend/llvm/lanes.h"
#include "compiler/ir/kernel.h"

namespace tfc::cpu {

/// Adds the kernel's entry point, an rt::CpuKernel::Entry, and the constant that tells its scratch bytes.
void emit_module(const ir::Kernel& kernel, Features features, const std::string& entry, llvm::Module& module);

}  // namespace tfc::cpu
