#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

namespace tfc::rt {

/// Keeps freed blocks by size class, so that a warm call asks the system for nothing. The block freed last is handed
/// out first, which keeps caches warm and addresses the same from call to call.
///
/// Once in each `sweep_interval`, a request also frees the blocks that have been idle since the previous sweep.
class MemoryPool {
 public:
  /// `acquire` returns null when memory has run out.
  MemoryPool(std::function<void*(size_t)> acquire, std::function<void(void*)> give_back,
             std::chrono::milliseconds sweep_interval = std::chrono::seconds(30));
  ~MemoryPool();

  /// Null if the system has too little even after the idle blocks went back to it.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes);
  /// Gives back every idle block, and returns their bytes.
  size_t trim();

 private:
  /// Size classes between one power of two and the next.
  static constexpr int steps_per_doubling = 16;

  /// The idle blocks of one size class, as a stack.
  struct FreeList {
    std::vector<void*> blocks;
    size_t block_bytes = 0;
    size_t untouched = 0;  ///< How many at the bottom have been idle since the last sweep.
  };

  void give_back_oldest(FreeList& list, size_t count);
  void give_back_idle();
  void sweep_if_due();

  std::function<void*(size_t)> acquire_;
  std::function<void(void*)> give_back_;
  std::chrono::milliseconds sweep_interval_, last_sweep_;
  std::mutex mutex_;
  std::array<FreeList, size_t{64} * steps_per_doubling> free_lists_;
  size_t held_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_used_bytes_ = 0;
};

}  // namespace tfc::rt
