#include "runtime/device/cpu_driver.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/memory/memory_pool.h"
#include "runtime/support/fail.h"
#include "runtime/support/per_thread.h"
#include "runtime/threads/thread_pool.h"

namespace tfc::rt {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
/// Below this many element operations, handing work to another thread takes longer than doing it.
constexpr int64_t least_shared_work = 1 << 17;

void* acquire(size_t bytes) {
  constexpr size_t cache_line = 64;
  const bool wants_huge_pages = bytes >= 2 * huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, wants_huge_pages ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (wants_huge_pages) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

/// One core cannot use all of the memory's bandwidth, so the pool's threads share a large copy.
void in_pieces(size_t bytes, FunctionRef<void(size_t first, size_t count)> work) {
  constexpr size_t piece = size_t{512} << 10;
  if (bytes == 0) return;
  if (bytes < 2 * piece) return work(0, bytes);
  parallel_for(static_cast<int64_t>((bytes + piece - 1) / piece),
               [&](int64_t first, int64_t end) { work(first * piece, std::min(end * piece, bytes) - first * piece); });
}

/// Memory of one thread that only grows, and starts as zeros.
class ThreadMemory {
 public:
  void* at_least(size_t bytes) {
    if (bytes > bytes_) {
      block_.reset(acquire(bytes));
      bytes_ = block_ ? bytes : 0;
      if (!block_) fail("out of memory: a kernel needs {} bytes of working space", bytes);
      std::memset(block_.get(), 0, bytes);
    }
    return block_.get();
  }

 private:
  std::unique_ptr<void, decltype(&std::free)> block_{nullptr, &std::free};
  size_t bytes_ = 0;
};

class CpuDriver final : public Driver {
 public:
  explicit CpuDriver(Device::Kind kind) : kind_(kind) {}

  Device device() const override { return kind_; }
  bool has_host_memory() const override { return true; }
  bool defers_failures() const override { return false; }

  void* allocate(size_t bytes) override {
    void* block = pool_.allocate(bytes);
    if (!block) fail("out of memory: cannot allocate {} bytes on {}", bytes, device().name());
    return block;
  }
  void release(void* block, size_t bytes) override { pool_.release(block, bytes); }

  void upload(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, size_t bytes) override {
    in_pieces(bytes, [&](size_t first, size_t count) {
      std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, count);
    });
  }
  void zero(void* to, size_t bytes) override {
    in_pieces(bytes, [&](size_t first, size_t count) { std::memset(static_cast<char*>(to) + first, 0, count); });
  }

  void launch(const LoadedKernel& loaded, int64_t groups, int64_t work, std::span<const uint64_t> arguments) override {
    const auto& kernel = static_cast<const CpuKernel&>(loaded);
    const auto run = [&](int64_t first, int64_t end) {
      auto& scratch = per_thread<ThreadMemory, struct Scratch>();
      kernel.entry(arguments.data(), first, end, scratch.at_least(kernel.scratch_bytes));
    };
    if (groups == 1 || work < least_shared_work) return run(0, groups);
    parallel_for(groups, run);
  }

  // One per calling thread, so that concurrent calls neither share counters nor see each other's failures.
  void* status() override { return per_thread<ThreadMemory, struct Status>().at_least(status_bytes); }
  void synchronize() override {}

 private:
  Device::Kind kind_;
  MemoryPool pool_{acquire, [](void* block) { std::free(block); }};
};

}  // namespace

Driver& cpu_driver(Device::Kind kind) {
  static auto* const cpu = new CpuDriver(Device::Kind::cpu);
  static auto* const interp = new CpuDriver(Device::Kind::interp);
  return kind == Device::Kind::cpu ? *cpu : *interp;
}

}  // namespace tfc::rt
