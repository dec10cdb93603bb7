#include "runtime/memory/memory_pool.h"

#include <malloc.h>

#include <algorithm>
#include <bit>
#include <ctime>

#include "runtime/profile/counters.h"
#include "tfc/device.h"

namespace tfc::rt {
namespace {

constexpr size_t smallest_block = 256;
constexpr size_t largest_block = size_t{1} << 48;
constexpr size_t idle_allowance = size_t{256} << 20;

struct SizeClass {
  size_t index;
  size_t bytes;
};

/// Rounds `bytes` up to one of `steps` evenly spaced sizes between two powers of two: with 16, 4097 becomes 4352.
SizeClass class_of(size_t bytes, size_t steps) {
  bytes = std::max(bytes, smallest_block);
  const size_t doublings = std::bit_width(bytes - 1) - 1;
  const size_t step = std::max((size_t{1} << doublings) / steps, smallest_block / 2);
  const size_t count = (bytes + step - 1) / step;
  return {doublings * steps + (count - 1) % steps, count * step};
}

/// Every request reads the time, so it comes from the coarse clock, which takes only a few nanoseconds.
std::chrono::milliseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

struct AllPools {
  std::mutex mutex;
  std::vector<MemoryPool*> pools;
};

AllPools& all_pools() {
  static auto* const all = new AllPools;
  return *all;
}

}  // namespace

MemoryPool::MemoryPool(std::function<void*(size_t)> acquire, std::function<void(void*)> give_back,
                       std::chrono::milliseconds sweep_interval)
    : acquire_(std::move(acquire)),
      give_back_(std::move(give_back)),
      sweep_interval_(sweep_interval),
      last_sweep_(coarse_time()) {
  const std::lock_guard lock(all_pools().mutex);
  all_pools().pools.push_back(this);
}

MemoryPool::~MemoryPool() {
  const std::lock_guard lock(all_pools().mutex);
  std::erase(all_pools().pools, this);
}

void* MemoryPool::allocate(size_t bytes) {
  if (bytes > largest_block) return nullptr;
  const SizeClass size = class_of(bytes, steps_per_doubling);
  const std::lock_guard lock(mutex_);
  sweep_if_due();
  void* block = nullptr;
  if (FreeList& list = free_lists_[size.index]; !list.blocks.empty()) {
    block = list.blocks.back();
    list.blocks.pop_back();
    list.untouched = std::min(list.untouched, list.blocks.size());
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
  free_lists_[size.index].blocks.push_back(block);
  free_lists_[size.index].block_bytes = size.bytes;
  used_bytes_ -= size.bytes;
  live_counters.bytes_in_use -= static_cast<int64_t>(size.bytes);
}

size_t MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  const size_t idle_bytes = held_bytes_ - used_bytes_;
  give_back_idle();
  return idle_bytes;
}

void MemoryPool::give_back_oldest(FreeList& list, size_t count) {
  // They leave the list first, so that none is handed out again if a driver fails.
  const auto end = list.blocks.begin() + static_cast<ptrdiff_t>(count);
  const std::vector<void*> oldest(list.blocks.begin(), end);
  list.blocks.erase(list.blocks.begin(), end);
  list.untouched = list.blocks.size();
  held_bytes_ -= count * list.block_bytes;
  for (void* block : oldest) give_back_(block);
}

void MemoryPool::give_back_idle() {
  for (FreeList& list : free_lists_) give_back_oldest(list, list.blocks.size());
}

void MemoryPool::sweep_if_due() {
  const std::chrono::milliseconds now = coarse_time();
  if (now - last_sweep_ < sweep_interval_) return;
  last_sweep_ = now;
  for (FreeList& list : free_lists_) give_back_oldest(list, list.untouched);
}

}  // namespace tfc::rt

int64_t tfc::trim_memory() {
  const std::lock_guard lock(rt::all_pools().mutex);
  size_t bytes = 0;
  for (rt::MemoryPool* pool : rt::all_pools().pools) bytes += pool->trim();
  // The C library keeps small blocks in a pool of its own.
  malloc_trim(0);
  return static_cast<int64_t>(bytes);
}
