#pragma once

// What NVIDIA's driver tells of the machine's GPUs without starting one.

#include <cstdint>
#include <optional>
#include <string>

namespace tfc::rt {

struct GpuProperties {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90.
  int processors = 0;
  int64_t group_memory = 0;  ///< The most bytes that one group may ask for.
  int64_t memory = 0;
};

/// 0 where there is no driver or no GPU.
int gpu_count();
/// The first, unless other ranks share the machine. They take its GPUs in turn.
int own_gpu();
/// These fail, saying what is missing, where GPU `index` cannot be used. The handle is a CUdevice.
int gpu_handle(int index);
GpuProperties gpu_properties(int index);

/// The latest version of CUDA that the driver supports: 12040 for 12.4. There must be a GPU.
int cuda_driver_version();
/// The GPU that memory was allocated for, if CUDA knows the address.
std::optional<int> gpu_of_address(const void* address);

}  // namespace tfc::rt
