#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/driver.h"
#include "tfc/function_ref.h"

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

/// Queues all later work on the caller's stream, or without one on the driver's own, behind what is queued so far.
void use_cuda_stream(int index, std::optional<void*> stream);
/// How long the GPU takes over the work that `queue` gives it. Waits for that work.
double gpu_seconds(int index, FunctionRef<void()> queue);

/// `image` is a cubin or PTX. The kernel's group memory is dynamic, `group_bytes` in all.
std::shared_ptr<LoadedKernel> load_cuda_kernel(int index, std::string_view image, const std::string& entry,
                                               int group_size, int64_t group_bytes);

}  // namespace tfc::rt
