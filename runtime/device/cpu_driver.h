#pragma once

#include <memory>

#include "runtime/device/driver.h"

namespace tfc::rt {

struct CpuKernel : LoadedKernel {
  /// Runs groups [first, end), one after another. `scratch` is the worker's own, aligned to 64 bytes.
  using Entry = void (*)(const uint64_t* arguments, int64_t first, int64_t end, void* scratch);

  Entry entry = nullptr;
  size_t scratch_bytes = 0;
  std::shared_ptr<void> code;  ///< Keeps `entry` mapped.
};

/// Serves `cpu`, and `interp`, which only uses its memory.
Driver& cpu_driver(Device::Kind kind);

}  // namespace tfc::rt
