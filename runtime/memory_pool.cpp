#include "runtime/memory_pool.h"

#include <algorithm>
#include <bit>

#include "runtime/counters.h"

namespace tfc::rt {
namespace {

constexpr size_t smallest_block = 256;
constexpr size_t largest_block = size_t{1} << 48;
constexpr size_t idle_allowance = size_t{256} << 20;

struct SizeClass {
  size_t index;
  size_t bytes;
};

SizeClass class_of(size_t bytes, size_t steps) {
  bytes = std::max(bytes, smallest_block);
  const size_t doublings = std::bit_width(bytes - 1) - 1;
  const size_t step = std::max((size_t{1} << doublings) / steps, smallest_block / 2);
  const size_t count = (bytes + step - 1) / step;
  return {doublings * steps + (count - 1) % steps, count * step};
}

}  // namespace

MemoryPool::MemoryPool(std::function<void*(size_t)> acquire, std::function<void(void*)> give_back)
    : acquire_(std::move(acquire)), give_back_(std::move(give_back)) {}

void* MemoryPool::allocate(size_t bytes) {
  if (bytes > largest_block) return nullptr;
  const SizeClass size = class_of(bytes, steps_per_doubling);
  const std::lock_guard lock(mutex_);
  void* block = nullptr;
  if (auto& idle = idle_[size.index]; !idle.empty()) {
    block = idle.back();
    idle.pop_back();
  } else {
    // Sizes that keep growing would otherwise leave a trail of blocks that nothing asks for again.
    if (held_bytes_ > 3 * peak_used_bytes_ + idle_allowance) give_back_idle();
    ++live_counters.system_allocations;
    block = acquire_(size.bytes);
    if (!block) {
      give_back_idle();
      block = acquire_(size.bytes);
    }
    if (!block) return nullptr;
    held_bytes_ += size.bytes;
  }
  used_bytes_ += size.bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  const int64_t in_use = live_counters.bytes_in_use += static_cast<int64_t>(size.bytes);
  if (in_use > live_counters.peak_bytes) live_counters.peak_bytes = in_use;
  return block;
}

void MemoryPool::release(void* block, size_t bytes) {
  const SizeClass size = class_of(bytes, steps_per_doubling);
  const std::lock_guard lock(mutex_);
  idle_[size.index].push_back(block);
  used_bytes_ -= size.bytes;
  live_counters.bytes_in_use -= static_cast<int64_t>(size.bytes);
}

void MemoryPool::give_back_idle() {
  for (auto& idle : idle_) {
    for (void* block : idle) give_back_(block);
    idle.clear();
  }
  held_bytes_ = used_bytes_;
}

}  // namespace tfc::rt
