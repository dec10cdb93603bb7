#pragma once

// runtime/memory/ holds tensors' data: blocks of a device's memory and strided views of them (here), the pool that
// recycles blocks (memory_pool.h), and single elements of any dtype (element.h). It may use all of runtime/ but files/.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/driver.h"

namespace tfc::rt {

inline constexpr int most_axes = 32;

/// A block of one device's memory.
class Storage {
 public:
  Storage(Driver& driver, size_t bytes);
  /// Someone else's memory. tfc never writes it unasked. With an `on_release`, the destructor waits for the device
  /// and then calls it.
  Storage(Driver& driver, void* data, std::function<void()> on_release);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Driver& driver() const { return driver_; }
  std::byte* data() const { return data_; }
  bool borrowed() const { return borrowed_; }

  /// Borrowed memory that its owner goes on writing between calls, as that of a NumPy array. Results, variables and
  /// traces never keep it, but take a copy. The destructor does not wait for the device: `on_release` is called
  /// later, when the queued work is done.
  bool is_live() const { return is_live_; }
  void mark_as_live() { is_live_ = true; }

 private:
  Driver& driver_;
  std::byte* data_;
  size_t bytes_ = 0;
  bool borrowed_ = false;
  bool is_live_ = false;
  std::function<void()> on_release_;
};

/// A strided window on a Storage. Strides count elements, and may be zero or negative.
struct Array {
  std::shared_ptr<Storage> storage;
  std::byte* data = nullptr;  ///< The element at index 0.
  DType dtype = f32;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  /// Contiguous and uninitialised.
  static Array allocate(Driver& driver, DType dtype, std::vector<int64_t> shape);

  Driver& driver() const { return storage->driver(); }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t numel() const;
  size_t bytes() const { return numel() * size_of(dtype); }
  bool is_contiguous() const;

  /// Writes the elements in row-major order to the host, after waiting for the device.
  void download(void* to) const;
  /// A contiguous copy, by way of the host unless this one is contiguous and on that device already.
  Array copy_to(Driver& to) const;
  /// Itself, or a copy if its memory is live.
  Array lasting() const { return storage && storage->is_live() ? copy_to(driver()) : *this; }
};

/// The same memory as compiled code sees it: a c64 is a u64, and a c128 two f64 along a new last axis.
Array with_real_dtype(Array array);
/// The reverse.
Array with_complex_dtype(Array array, DType dtype);

int64_t element_count(std::span<const int64_t> shape);
std::vector<int64_t> contiguous_strides(std::span<const int64_t> shape);

/// Fails on a negative size, too many axes, or a size in bytes that overflows.
size_t checked_bytes(DType dtype, std::span<const int64_t> shape);

/// "f32[2, 3]"
std::string describe(DType dtype, std::span<const int64_t> shape);

}  // namespace tfc::rt
