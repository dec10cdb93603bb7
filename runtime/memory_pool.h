#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

namespace tfc::rt {

/// Keeps freed blocks by size class, so that a warm call asks the system for nothing. The block freed last is handed
/// out first, which keeps caches warm and addresses the same from call to call.
class MemoryPool {
 public:
  /// `acquire` returns null when memory has run out.
  MemoryPool(std::function<void*(size_t)> acquire, std::function<void(void*)> give_back);

  /// Null if the system has too little even after the idle blocks went back to it.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes);

 private:
  static constexpr int steps_per_doubling = 16;

  void give_back_idle();

  std::function<void*(size_t)> acquire_;
  std::function<void(void*)> give_back_;
  std::mutex mutex_;
  std::array<std::vector<void*>, size_t{64} * steps_per_doubling> idle_;
  size_t held_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_used_bytes_ = 0;
};

}  // namespace tfc::rt
