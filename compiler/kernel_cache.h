#pragma once

// From Kernel IR to kernels that are ready to launch.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/backend/llvm/llvm_backend.h"
#include "compiler/ir/kernel.h"
#include "compiler/target.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {

/// The target must be a CPU.
cpu::Processor processor_of(const TargetInfo& target);
/// The target must be a GPU. Gives 90 for sm_90.
int gpu_architecture(const TargetInfo& target);

/// Compiles, in parallel, the kernels that neither this process nor the disk cache has met before.
std::vector<std::shared_ptr<const rt::LoadedKernel>> load_kernels(const ir::SharedKernels& kernels, Device device);
/// Loads the kernels, and tells which have flawed code: see `FlawFinder` in compile.h.
std::vector<bool> find_flaws(const ir::SharedKernels& kernels, Device device);

}  // namespace tfc::compiler
