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

/// For a CPU's target, and for a GPU's: 90 for sm_90.
cpu::Processor processor_of(const TargetInfo& target);
int gpu_architecture(const TargetInfo& target);

/// Builds, in parallel, those that neither this process nor the disk cache has met before.
std::vector<std::shared_ptr<const rt::LoadedKernel>> load_kernels(const ir::SharedKernels& kernels, Device device);
/// Loads them too, and tells which have flawed code: see `cuda::Code`.
std::vector<bool> find_flaws(const ir::SharedKernels& kernels, Device device);

}  // namespace tfc::compiler
