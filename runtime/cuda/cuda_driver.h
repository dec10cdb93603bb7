#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/driver.h"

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
/// These fail, saying what is missing, where GPU `index` cannot be used.
Driver& cuda_driver(int index);
GpuProperties gpu_properties(int index);

/// `image` is a cubin or PTX. The kernel's group memory is dynamic, `group_bytes` in all.
std::shared_ptr<LoadedKernel> load_cuda_kernel(int index, std::string_view image, const std::string& entry,
                                               int group_size, int64_t group_bytes);

}  // namespace tfc::rt
