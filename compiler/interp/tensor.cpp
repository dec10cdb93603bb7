#include "compiler/interp/tensor.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace tfc::interp {
namespace {

rt::Driver& memory() { return rt::driver_for(Device::Kind::interp); }

}  // namespace

Tensor Tensor::scalar(DType dtype, Bits bits) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.scalar_ = bits;
  return tensor;
}

Tensor Tensor::filled(DType dtype, Shape shape, Bits bits) {
  Tensor tensor = scalar(dtype, bits);
  if (shape.empty()) return tensor;
  const size_t bytes = rt::checked_bytes(dtype, shape);
  tensor.storage_ = std::make_shared<rt::Storage>(memory(), bytes);
  tensor.shape_ = std::move(shape);
  tensor.numel_ = static_cast<int64_t>(bytes) / size_of(dtype);
  std::fill_n(tensor.storage_->data(), bytes, std::byte{0});
  for (int64_t i = 0; bits != 0 && i < tensor.numel_; ++i) tensor.set(i, bits);
  return tensor;
}

Tensor Tensor::from_array(const rt::Array& array) {
  Tensor tensor = filled(array.dtype, array.shape);
  Bits only = 0;
  array.download(array.rank() == 0 ? static_cast<void*>(&only) : tensor.storage_->data());
  tensor.scalar_ = read_element(array.dtype, &only);
  return tensor;
}

rt::Array Tensor::to_array() const {
  rt::Array array = rt::Array::allocate(memory(), dtype_, shape_);
  memory().upload(array.data, shape_.empty() ? static_cast<const void*>(&scalar_) : storage_->data(), array.bytes());
  return array;
}

void Tensor::set(int64_t position, Bits bits) {
  if (shape_.empty()) {
    scalar_ = bits;
  } else {
    write_element(dtype_, storage_->data(), checked(position), bits);
  }
}

void Tensor::set_all(int64_t first, const Tensor& part) {
  for (int64_t i = 0; i < part.numel_; ++i) set(first + i, part[i]);
}

Tensor Tensor::copy(Shape shape) const {
  Tensor copy = filled(dtype_, std::move(shape));
  if (copy.numel_ != numel_)
    fail("invalid IR: {} cannot become {}", rt::describe(dtype_, shape_), rt::describe(dtype_, copy.shape_));
  copy.set_all(0, *this);
  return copy;
}

int64_t Tensor::checked(int64_t position) const {
  if (position < 0 || position >= numel_)
    fail("invalid IR: an op reaches element {} of {}", position, rt::describe(dtype_, shape_));
  return position;
}

void for_each_index(const Shape& shape, FunctionRef<void(int64_t, const Shape&)> visit) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size <= 0; })) return;
  Shape index(shape.size());
  for (int64_t position = 0;; ++position) {
    visit(position, index);
    // Count up from the last axis, and carry into the one before.
    size_t axis = shape.size();
    while (axis > 0 && ++index[axis - 1] == shape[axis - 1]) index[--axis] = 0;
    if (axis == 0) return;
  }
}

}  // namespace tfc::interp
