#include "runtime/memory/array.h"

#include <algorithm>
#include <cstring>

#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

/// Copies the window on `axis` and later ones, and returns the end of what it wrote.
std::byte* pack(const Array& array, int axis, const std::byte* from, std::byte* to) {
  const int64_t width = size_of(array.dtype);
  if (axis == array.rank()) return std::copy_n(from, width, to);
  if (axis + 1 == array.rank() && array.strides[axis] == 1) return std::copy_n(from, width * array.shape[axis], to);
  for (int64_t i = 0; i < array.shape[axis]; ++i)
    to = pack(array, axis + 1, from + i * array.strides[axis] * width, to);
  return to;
}

}  // namespace

Storage::Storage(Driver& driver, size_t bytes)
    : driver_(driver), data_(static_cast<std::byte*>(driver.allocate(bytes))), bytes_(bytes) {}

Storage::Storage(Driver& driver, void* data, std::function<void()> on_release)
    : driver_(driver), data_(static_cast<std::byte*>(data)), borrowed_(true), on_release_(std::move(on_release)) {}

Storage::~Storage() {
  if (!borrowed_) driver_.release(data_, bytes_);
  if (!on_release_) return;
  if (is_live_) {
    driver_.after_queued_work(std::move(on_release_));
    return;
  }
  // The owner may free or overwrite the memory at once, which the device's queue would know nothing of.
  driver_.finish_work();
  on_release_();
}

Array Array::allocate(Driver& driver, DType dtype, std::vector<int64_t> shape) {
  auto storage = std::make_shared<Storage>(driver, checked_bytes(dtype, shape));
  std::byte* data = storage->data();
  auto strides = contiguous_strides(shape);
  return {std::move(storage), data, dtype, std::move(shape), std::move(strides)};
}

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

int64_t Array::numel() const { return element_count(shape); }

bool Array::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return numel() == 0;
    expected *= shape[axis];
  }
  return true;
}

void Array::download(void* to) const {
  if (is_contiguous()) return driver().download(to, data, bytes());
  int64_t lowest = 0, highest = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t reach = strides[axis] * (shape[axis] - 1);
    if (strides[axis] < 0) {
      lowest += reach;
    } else {
      highest += reach;
    }
  }
  const std::byte* from = data;
  std::vector<std::byte> staged;
  if (driver().has_host_memory()) {
    driver().synchronize();
  } else {
    staged.resize((highest - lowest + 1) * size_of(dtype));
    driver().download(staged.data(), data + lowest * size_of(dtype), staged.size());
    from = staged.data() - lowest * size_of(dtype);
  }
  pack(*this, 0, from, static_cast<std::byte*>(to));
}

Array Array::copy_to(Driver& to) const {
  Array copy = allocate(to, dtype, shape);
  if (is_contiguous() && &to == &driver()) {
    to.copy(copy.data, data, bytes());
  } else if (is_contiguous() && driver().has_host_memory()) {
    driver().synchronize();
    to.upload(copy.data, data, bytes());
  } else {
    std::vector<std::byte> staged(bytes());
    download(staged.data());
    to.upload(copy.data, staged.data(), staged.size());
  }
  return copy;
}

Array with_real_dtype(Array array) {
  if (array.dtype == c64) array.dtype = u64;
  if (array.dtype != c128) return array;
  array.dtype = f64;
  for (int64_t& stride : array.strides) stride *= 2;
  array.shape.push_back(2);
  array.strides.push_back(1);
  return array;
}

Array with_complex_dtype(Array array, DType dtype) {
  array.dtype = dtype;
  if (dtype != c128) return array;
  array.shape.pop_back();
  array.strides.pop_back();
  for (int64_t& stride : array.strides) stride /= 2;
  return array;
}

std::vector<int64_t> contiguous_strides(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

size_t checked_bytes(DType dtype, std::span<const int64_t> shape) {
  if (shape.size() > most_axes) fail("a tensor has at most {} axes, but this one has {}", most_axes, shape.size());
  int64_t bytes = size_of(dtype);
  bool empty = false;
  for (int64_t size : shape) {
    if (size < 0) fail("a size cannot be negative, but got {}", describe(dtype, shape));
    empty |= size == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      fail("{} is too large to address", describe(dtype, shape));
  }
  return empty ? 0 : bytes;
}

std::string describe(DType dtype, std::span<const int64_t> shape) {
  std::string text = std::string(name_of(dtype)) + "[";
  for (size_t axis = 0; axis < shape.size(); ++axis) text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  return text + "]";
}

}  // namespace tfc::rt
