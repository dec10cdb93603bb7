#include "runtime/cuda/gpus.h"

#include <algorithm>

#include "runtime/cuda/api.h"
#include "runtime/distributed/launcher.h"
#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::rt {
namespace {

/// The machine's GPUs, or why there are none.
struct Gpus {
  Gpus() {
    const cu::Api& api = cu::api();
    if (!api.library.usable()) {
      problem = fmt::format("NVIDIA's driver for CUDA 12 or later is missing ({})", api.library.problem());
      return;
    }
    try {
      // The driver starts threads of its own.
      without_signals([&] { cu::check(api.init(0), "start"); });
      cu::check(api.device_count(&count), "count the GPUs");
    } catch (const Error& error) {
      problem = error.message();
    }
  }

  int count = 0;
  std::string problem;
};

const Gpus& gpus() {
  static const auto& all = *new Gpus;
  return all;
}

}  // namespace

int gpu_count() { return gpus().count; }

int own_gpu() {
  const int local_rank = launcher().local_rank;
  return local_rank == 0 ? 0 : local_rank % std::max(gpu_count(), 1);
}

int gpu_handle(int index) {
  if (!gpus().problem.empty()) fail("cannot use cuda: {}", gpus().problem);
  if (index < 0 || index >= gpus().count) fail("cannot use cuda:{}: the number of GPUs is {}", index, gpus().count);
  int device = 0;
  cu::check(cu::api().device_get(&device, index), "find the GPU");
  return device;
}

GpuProperties gpu_properties(int index) {
  const int device = gpu_handle(index);
  const auto attribute = [&](int which) {
    int value = 0;
    cu::check(cu::api().device_attribute(&value, which, device), "describe the GPU");
    return value;
  };
  char name[256] = {};
  size_t memory = 0;
  cu::check(cu::api().device_name(name, sizeof name - 1, device), "describe the GPU");
  cu::check(cu::api().device_memory(&memory, device), "describe the GPU");
  return {name, 10 * attribute(cu::attribute_major) + attribute(cu::attribute_minor),
          attribute(cu::attribute_processors), attribute(cu::attribute_most_shared_memory),
          static_cast<int64_t>(memory)};
}

int cuda_driver_version() {
  int version = 0;
  cu::check(cu::api().driver_version(&version), "tell its version");
  return version;
}

std::optional<int> gpu_of_address(const void* address) {
  int index = 0;
  if (gpu_count() == 0) return std::nullopt;
  if (cu::api().pointer_attribute(&index, cu::pointer_attribute_gpu, address) != cu::success) return std::nullopt;
  return index;
}

}  // namespace tfc::rt
