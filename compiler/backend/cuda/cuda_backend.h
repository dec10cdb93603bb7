#pragma once

// This folder is the back end for NVIDIA's GPUs. It translates a kernel to CUDA C, and has NVRTC compile that.
//
//   emit_source                       the entry point and control flow
//   expressions, accesses, tiles      scalar ops, memory accesses, and the tile ops as inline PTX
//   prelude                           the helper functions that the generated code calls
//   nvrtc, toolchain                  one installed copy of NVRTC, and the choice among several
//
// It may use the rest of backend/, ir/, shape/ and runtime/, and knows nothing of the passes.

#include <cstdint>
#include <string>

#include "compiler/ir/kernel.h"

namespace tfc::cuda {

/// The name of every kernel's entry point. Its group memory is dynamic, so a launch must ask for
/// `Kernel::group_bytes()`.
inline constexpr const char* entry_name = "tfc_kernel";

/// The kernel as CUDA C that includes no header.
std::string emit_source(const ir::Kernel& kernel);

bool has_nvrtc();

enum class CodeFormat : uint8_t { cubin, ptx };

struct Code {
  std::string image;
  /// Whether ptxas kept values in memory for lack of registers, or made tensor cores wait for each other.
  bool is_flawed = false;
};

/// Needs no GPU, and many threads may compile at once. `architecture` is 90 for sm_90. Fails, saying what is missing,
/// where no NVRTC knows it.
Code compile(const std::string& source, int architecture, CodeFormat image = CodeFormat::cubin);

class Nvrtc;

/// How to compile for a GPU of this machine: to a cubin if an installed NVRTC makes one that the GPU and its driver
/// take, and else to PTX, which the driver translates.
class Toolchain {
 public:
  /// `driver_version` is 12040 for CUDA 12.4. Fails, saying what is needed, if no NVRTC serves.
  Toolchain(int gpu_architecture, int driver_version);

  /// "NVRTC 12.4 makes PTX for sm_90"
  std::string description() const;
  /// Many threads may compile at once.
  Code compile(const std::string& source) const;

 private:
  const Nvrtc* nvrtc_ = nullptr;
  int architecture_ = 0;
  CodeFormat image_ = CodeFormat::cubin;
};

}  // namespace tfc::cuda
