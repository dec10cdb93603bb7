#pragma once

#include <memory>
#include <vector>

#include "runtime/memory/array.h"
#include "runtime/memory/element.h"
#include "tfc/function_ref.h"

namespace tfc::interp {

using Shape = std::vector<int64_t>;

/// A value of the interpreter, in row-major order. Copies share their elements, so only a new one may be set.
class Tensor {
 public:
  Tensor() = default;
  static Tensor scalar(DType dtype, Bits bits);
  static Tensor filled(DType dtype, Shape shape, Bits bits = 0);
  static Tensor from_array(const rt::Array& array);
  rt::Array to_array() const;

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t numel() const { return numel_; }

  /// A scalar has its value at every position.
  Bits operator[](int64_t position) const {
    return shape_.empty() ? scalar_ : read_element(dtype_, storage_->data(), checked(position));
  }
  int64_t integer(int64_t position = 0) const { return static_cast<int64_t>((*this)[position]); }
  void set(int64_t position, Bits bits);
  /// Sets all of `part`'s elements, from `first` on.
  void set_all(int64_t first, const Tensor& part);

  /// The same elements in new memory.
  Tensor copy(Shape shape) const;

 private:
  int64_t checked(int64_t position) const;

  DType dtype_ = bool_;
  Shape shape_;
  int64_t numel_ = 1;
  Bits scalar_ = 0;
  std::shared_ptr<rt::Storage> storage_;
};

using Tensors = std::vector<Tensor>;

/// Calls `visit` with each row-major position in the shape, and its index.
void for_each_index(const Shape& shape, FunctionRef<void(int64_t, const Shape&)> visit);

}  // namespace tfc::interp
