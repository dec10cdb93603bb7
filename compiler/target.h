#pragma once

// What the compiler knows about the device that it generates code for.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/machine.h"
#include "tfc/device.h"
#include "tfc/dtype.h"

namespace tfc::compiler {

struct TargetInfo {
  /// The tensor cores that generated code can use. Those for warpgroups come with those for warps.
  enum class MatrixUnits : uint8_t { none, warps, warpgroups };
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
  MatrixUnits matrix_units = MatrixUnits::none;
  std::vector<DType> dot_fields{};  ///< The dtypes for which a CPU has a dot instruction: see `dot` in ir/ops.def.
  Machine machine{};
};

/// A CPU with the figures of the cores that it really has, for a choice that changes no result.
TargetInfo with_real_cores(TargetInfo target);

/// The device `interp` gets the simulator's target, since the simulator runs its kernels.
const TargetInfo& target_for(Device device);
/// "cpu", "cpu:ARCH", "cuda" or "cuda:sm_NN". Needs no such device.
TargetInfo parse_target(const std::string& name);

/// A parameter of a kernel that is written by hand: `TFC_TUNE="name=value,..."` overrides the default, for experiments
/// without a rebuild.
int64_t tuned(const char* name, int64_t standard);

}  // namespace tfc::compiler
