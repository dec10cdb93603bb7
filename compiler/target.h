#pragma once

// What the compiler knows about the device that it generates code for.

#include <cstdint>
#include <string>

#include "compiler/machine.h"
#include "tfc/device.h"

namespace tfc::compiler {

struct Target {
  enum class Backend : uint8_t { llvm, cuda, sim };

  Backend backend;
  bool is_gpu;
  /// "sm_90", or the processor as LLVM names it.
  std::string architecture;
  int subgroup_size;
  int max_group_size;
  int64_t group_memory;
  int64_t local_memory;
  /// On a CPU a fixed number, so that results never vary with the machine's.
  int processors;
  int registers = 0;              ///< A CPU's vector registers.
  int cores = 0;                  ///< A CPU's. Only choices that change no result may depend on it.
  bool has_wide_atomics = false;  ///< Whether a GPU adds four neighbouring f32 in one instruction.
  Machine machine{};
};

/// `interp` has the simulator's, which runs its kernels.
const Target& target_for(Device device);
/// "cpu", "cpu:ARCH", "cuda" or "cuda:sm_NN". Needs no such device.
Target parse_target(const std::string& name);

/// A parameter of a kernel that is written by hand: `TFC_TUNE="name=value,..."` overrides the default, for experiments
/// without a rebuild.
int64_t tuned(const char* name, int64_t standard);

}  // namespace tfc::compiler
