#pragma once

#include <string>

#include "compiler/backend/llvm/lanes.h"
#include "compiler/backend/math/outline.h"

namespace tfc::cpu {

/// Adds the kernel's entry point, an rt::CpuKernel::Entry, and the constant that tells its scratch bytes. Each
/// `outlined` function is added once, and called a vector at a time. Any other that is left in the kernel is libm's.
void emit_module(const ir::Kernel& kernel, const std::set<math::Function>& outlined, Features features,
                 const std::string& entry, llvm::Module& module);

}  // namespace tfc::cpu
