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
/// Once in each `patience`, a request also gives back the blocks that no request has taken since the time before.
class MemoryPool {
 public:
  /// `acquire` returns null when memory has run out.
  MemoryPool(std::function<void*(size_t)> acquire, std::function<void(void*)> give_back,
             std::chrono::milliseconds patience = std::chrono::seconds(30));
  ~MemoryPool();

  /// Null if the system has too little even after the idle blocks went back to it.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes);
  /// Gives back every idle block, and returns their bytes.
  size_t trim();

 private:
  static constexpr int steps_per_doubling = 16;

  /// The idle blocks of one size class, as a stack.
  struct Shelf {
    std::vector<void*> blocks;
    size_t block_bytes = 0;
    size_t untouched = 0;  ///< How many at the bottom have lain there since the last sweep.
  };

  void give_back_oldest(Shelf& shelf, size_t count);
  void give_back_idle();
  void sweep_if_due();

  std::function<void*(size_t)> acquire_;
  std::function<void(void*)> give_back_;
  std::chrono::milliseconds patience_, last_sweep_;
  std::mutex mutex_;
  std::array<Shelf, size_t{64} * steps_per_doubling> shelves_;
  size_t held_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_used_bytes_ = 0;
};

}  // namespace tfc::rt
