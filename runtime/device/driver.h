#pragma once

// runtime/device/ says what the runtime needs of a device, which is a Driver: memory, copies, launches and waits. It
// also has the CPU's driver, and finds the driver for a Device. The GPU's is in runtime/cuda/ and the simulator's in
// compiler/sim/. The folder may use all of runtime/ but files/.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "tfc/device.h"
#include "tfc/dtype.h"

namespace tfc::rt {

/// A kernel that is ready to launch on one device. Each driver has its own subclass.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

/// The head of a device's status buffer. The first `fail` op to run fills it in.
struct Failure {
  int64_t token;  ///< The failed launch's token, or 0 while all is well.
  int64_t check;  ///< An index into its Plan's checks.
  int64_t values[2];
};

/// After the Failure, the status buffer holds i32 counters that are zero between launches. Groups count their arrivals
/// on them, and the last to arrive resets its counter.
inline constexpr int64_t first_counter = 32;
inline constexpr int64_t counter_count = 1 << 16;
inline constexpr size_t status_bytes = 4 * (first_counter + counter_count);

/// c[batch] = a[batch] @ b[batch], accumulated in f32 or wider. Strides are in elements; c is contiguous.
struct MatrixProduct {
  struct Matrix {
    const void* data;
    int64_t batch_stride, row_stride, column_stride;  ///< Row or column stride is 1.
  };
  DType dtype;
  bool allow_tf32;
  int64_t batch, m, n, k;
  Matrix a, b;
  void* c;
};

/// A strided tensor, from which a GPU copies boxes into group memory. A box is 128 bytes along the first axis, which is
/// contiguous, and `lines` along the second. What lies outside the tensor comes as zeros.
struct TensorMap {
  static constexpr int most_axes = 5, most_lines = 256;
  /// How many arguments of a kernel one takes.
  static constexpr int words = 16;

  const void* data;  ///< Aligned to 16 bytes.
  int64_t element_bytes, lines, rank;
  int64_t extents[most_axes];
  int64_t strides[most_axes];  ///< In bytes. All but the first are multiples of 16.
  int64_t unused[2]{};         ///< Makes it as large as a GPU's own form.
};

/// One device's memory and its one queue of work. Safe from many threads.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Device device() const = 0;
  /// Whether the host may use the device's pointers.
  virtual bool has_host_memory() const = 0;
  /// Whether a failed check stays in the status buffer until the next wait, and not only until its launch returns.
  virtual bool defers_failures() const = 0;

  /// Aligned to 64 bytes at least. Throws when memory has run out. A block may be released while queued work uses it.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* block, size_t bytes) = 0;

  /// `from` may be reused as soon as this returns.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  /// Waits, as `synchronize` does.
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void zero(void* to, size_t bytes) = 0;

  /// One 8-byte argument per parameter of the kernel. `work` is about how many element operations the whole launch
  /// does, so that a small one need not wake other threads.
  virtual void launch(const LoadedKernel& kernel, int64_t groups, int64_t work,
                      std::span<const uint64_t> arguments) = 0;
  /// False if the device has no library for it, and a generated kernel must do.
  virtual bool multiply(const MatrixProduct&) { return false; }
  /// The map in the form that this device's kernels take.
  virtual std::array<uint64_t, TensorMap::words> encode(const TensorMap& map) {
    return std::bit_cast<std::array<uint64_t, TensorMap::words>>(map);
  }

  /// Brackets one run of a Plan with several launches, which a driver may hold back and replay as a whole.
  /// `plan` is a number that no other Plan has.
  virtual void begin_run(uint64_t /*plan*/) {}
  virtual void end_run() {}

  /// The status buffer, in the device's memory.
  virtual void* status() = 0;
  /// Waits for all queued work. If a check has failed, clears the status buffer and calls `raise_deferred`.
  virtual void synchronize() = 0;
  /// The same, but it need not wait if no queued work can have failed a check.
  virtual void raise_failures() { synchronize(); }
  /// Waits until no queued work can use a caller's memory any more. A failed check is left for `synchronize`.
  virtual void finish_work() noexcept {}
  /// Calls `release` at some time after that, and does not wait for it.
  virtual void after_queued_work(std::function<void()> release) noexcept { release(); }
};

/// Starts the device at first use. Drivers live as long as the process.
Driver& driver_for(Device device);

/// The simulator runs Kernel IR, which the runtime does not know, so the compiler installs it.
void install_sim_driver(Driver& (*get)());

/// Throws the Error that a Failure from a deferring device stands for.
[[noreturn]] void raise_deferred(const Failure& failure);

}  // namespace tfc::rt
