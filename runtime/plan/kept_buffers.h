#pragma once

// What a kernel makes of a constant, such as weights packed for a product, is the same at every call. So it is kept,
// and shared by all Plans that run that kernel on that constant, for as long as one of them lives.

#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/memory/array.h"

namespace tfc::rt {

/// The kept buffers of one Plan. Many threads may use it at once.
class KeptBuffers {
 public:
  struct Entry {
    std::shared_ptr<const LoadedKernel> kernel;
    /// Holding it keeps the constant from being overwritten, and its address from being used again.
    std::shared_ptr<Storage> source;
    const std::byte* data;          ///< The constant's address, within `source`.
    std::shared_ptr<Storage> made;  ///< The kernel's result.
  };

  /// Null if it has not been made yet. `launch` tells the Plan's launches apart.
  std::shared_ptr<Storage> recall(int64_t launch, const LoadedKernel* kernel, const std::byte* data);
  void keep(int64_t launch, Entry entry);

 private:
  std::mutex mutex_;
  std::unordered_map<int64_t, std::shared_ptr<const Entry>> by_launch_;
};

}  // namespace tfc::rt
