#include "compiler/sim/sim.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/ir/verify.h"
#include "compiler/sim/simulation.h"
#include "runtime/memory/memory_pool.h"
#include "runtime/support/environment.h"
#include "runtime/support/fail.h"

namespace tfc::sim {
namespace {

constexpr size_t block_alignment = 256;

uint64_t setting(const char* name) { return number_from_environment(name, 0, INT64_MAX).value_or(0); }

void* acquire(size_t bytes) {
  void* block = nullptr;
  return posix_memalign(&block, block_alignment, bytes) == 0 ? block : nullptr;
}

class SimDriver final : public rt::Driver {
 public:
  SimDriver() {
    heap_.add(status_, rt::status_bytes);
    zero(status_, rt::status_bytes);
  }

  Device device() const override { return Device::Kind::sim; }
  bool has_host_memory() const override { return true; }
  bool defers_failures() const override { return true; }

  void* allocate(size_t bytes) override {
    void* block = pool_.allocate(bytes);
    if (!block) fail("out of memory: cannot allocate {} bytes on sim", bytes);
    // A result that nothing wrote must not pass for the one that an earlier call left here.
    std::memset(block, poison_byte, bytes);
    const std::lock_guard lock(mutex_);
    heap_.add(block, bytes);
    return block;
  }
  void release(void* block, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    heap_.remove(block);
    pool_.release(block, bytes);
  }

  void upload(void* to, const void* from, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    std::ranges::fill(written(to, bytes), 1);
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override {
    synchronize();
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void copy(void* to, const void* from, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    const std::span<uint8_t> source = written(from, bytes), target = written(to, bytes);
    for (size_t i = 0; i < target.size(); ++i) target[i] = source.empty() || source[i];
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void zero(void* to, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    std::ranges::fill(written(to, bytes), 1);
    std::memset(to, 0, bytes);
  }

  void launch(const rt::LoadedKernel& kernel, int64_t groups, int64_t, std::span<const uint64_t> arguments) override {
    const std::lock_guard lock(mutex_);
    const auto& program = static_cast<const Program&>(kernel);
    // The interleaving does not depend on earlier launches, so a test fails alone as it did among others.
    const uint64_t seed = ir::hash_combine(ir::hash_combine(seed_, groups), program.instructions.size());
    try {
      Simulation(program, arguments, heap_, *static_cast<rt::Failure*>(status_), seed).run(groups);
    } catch (...) {
      std::memset(status_, 0, rt::status_bytes);
      throw;
    }
  }

  std::array<uint64_t, rt::TensorMap::words> encode(const rt::TensorMap& map) override {
    bool is_valid = reinterpret_cast<uintptr_t>(map.data) % 16 == 0 && map.strides[0] == map.element_bytes;
    for (int64_t axis = 1; axis < map.rank; ++axis) is_valid &= map.strides[axis] >= 0 && map.strides[axis] % 16 == 0;
    if (!is_valid) fail("a tensor map needs a contiguous first axis, and an address and strides of whole 16 bytes");
    return Driver::encode(map);
  }

  void* status() override { return status_; }
  void synchronize() override {
    const std::lock_guard lock(mutex_);
    const rt::Failure failure = *static_cast<rt::Failure*>(status_);
    if (failure.token == 0) return;
    std::memset(status_, 0, rt::status_bytes);
    rt::raise_deferred(failure);
  }

 private:
  /// Empty for memory that the host has lent.
  std::span<uint8_t> written(const void* data, size_t bytes) {
    Block* block = heap_.find(reinterpret_cast<uint64_t>(data));
    if (!block) return {};
    const size_t offset = static_cast<const std::byte*>(data) - block->data;
    if (offset + bytes > block->written.size())
      fail("a copy of {} bytes at offset {} is out of bounds in a buffer of {}", bytes, offset, block->bytes);
    return std::span(block->written).subspan(offset, bytes);
  }

  const uint64_t seed_ = setting("TFC_SIM_SEED");
  std::mutex mutex_;
  Heap heap_;
  rt::MemoryPool pool_{acquire, [](void* block) { std::free(block); }};
  void* status_ = acquire(rt::status_bytes);
};

[[maybe_unused]] const bool installed = [] {
  rt::install_sim_driver(driver);
  return true;
}();

}  // namespace

rt::Driver& driver() {
  static auto* const only = new SimDriver;
  return *only;
}

std::shared_ptr<rt::LoadedKernel> load(ir::Kernel kernel, int64_t group_memory) {
  ir::check_group_memory(kernel, group_memory);
  // On request, also check that NVRTC accepts the kernel's CUDA source.
  constexpr int sm_90 = 90;
  if (setting("TFC_SIM_NVRTC") != 0 && cuda::has_nvrtc()) cuda::compile(cuda::emit_source(kernel), sm_90);
  return std::make_shared<Program>(std::move(kernel));
}

}  // namespace tfc::sim
