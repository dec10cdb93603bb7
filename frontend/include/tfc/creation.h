#pragma once

#include <array>
#include <functional>

#include "tfc/tensor.h"

namespace tfc {

Tensor zeros(const Shape& shape, DType dtype = default_float(), Location where = Location::current());
Tensor ones(const Shape& shape, DType dtype = default_float(), Location where = Location::current());
/// Unwritten memory: for a variable that a kernel fills.
Tensor empty(const Shape& shape, DType dtype = default_float(), Location where = Location::current());
/// The dtype defaults to that of `value`: the default float, i64 or bool for a plain number.
Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});

Tensor zeros_like(const Operand& x, std::optional<DType> dtype = {});
Tensor ones_like(const Operand& x, std::optional<DType> dtype = {});
Tensor empty_like(const Operand& x, std::optional<DType> dtype = {});
Tensor full_like(const Operand& x, const Scalar& value, std::optional<DType> dtype = {});

/// i64, or the default float if a bound or the step is a float.
Tensor arange(const Operand& stop, std::optional<DType> dtype = {});
Tensor arange(const Operand& start, const Scalar& stop, std::optional<DType> dtype = {});
Tensor arange(const Operand& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype = {});

struct LinspaceOptions {
  bool endpoint = true;
  DType dtype = default_float();
};
/// With an integer dtype it rounds down, as NumPy's does.
Tensor linspace(const Operand& start, const Scalar& stop, const Dim& count, LinspaceOptions options = {});

struct EyeOptions {
  Dim columns{};  ///< As many as rows, if left out.
  int64_t k = 0;  ///< Which diagonal; positive is above the main one.
  DType dtype = default_float();
};
Tensor eye(const Operand& rows, const EyeOptions& options = {});
/// The identity in the last two axes.
Tensor eye_like(const Operand& x);

/// For each axis, every element's position along it, as i64.
Tensors indices(const Shape& shape, Location where = Location::current());

/// `auto [row, column] = indices(rows, columns);`
template <std::convertible_to<Dim>... Sizes>
  requires(sizeof...(Sizes) > 1)
std::array<Tensor, sizeof...(Sizes)> indices(const Sizes&... sizes) {
  std::array<Tensor, sizeof...(Sizes)> result;
  const Tensors all = indices(Shape{Dim(sizes)...}, {});
  std::copy(all.begin(), all.end(), result.begin());
  return result;
}

/// Copies row-major host data to the default device.
Tensor from_host(const void* data, DType dtype, std::vector<int64_t> shape, Location where = Location::current());

template <Element T>
Tensor array(const std::vector<T>& values, std::vector<int64_t> shape, Location where = Location::current());

namespace detail {
Tensor array_from(const void* data, DType from, size_t count, std::vector<int64_t> shape, DType to, Location where);
}

template <Element T>
Tensor array(const std::vector<T>& values, std::vector<int64_t> shape, Location where) {
  return detail::array_from(values.data(), dtype_of<T>(), values.size(), std::move(shape), dtype_of<T>(), where);
}

/// A vector of T's own dtype.
template <Element T>
Tensor array(const std::vector<T>& values, Location where = Location::current()) {
  return array(values, {static_cast<int64_t>(values.size())}, where);
}

/// A number, or braces of them to any depth.
struct Literal {
  template <Element T>
  Literal(T number) : number(number) {}
  Literal(Tensor number) : number(std::move(number)) {}
  Literal(std::initializer_list<Literal> items) : items(items) {}
  explicit Literal(std::vector<Literal> items) : items(std::move(items)) {}

  Tensor number{};
  std::vector<Literal> items{};
};

/// `array({{1, 2}, {3, 4}}, f32)`. Without a dtype it has the default float if any number is a float, else i64 or bool.
/// Entries may be tensors too, which are stacked.
Tensor array(const Literal& values, std::optional<DType> dtype = {}, Location where = Location::current());

struct BorrowOptions {
  std::vector<int64_t> strides{};  ///< In elements; row-major if left out.
  Device device{};
  std::function<void()> on_release{};  ///< Called when tfc has no more use for the memory.
};
/// The caller's memory as a tensor, without a copy. It must not change while tfc may still read it.
Tensor borrow(const void* data, DType dtype, std::vector<int64_t> shape, BorrowOptions options = {},
              Location where = Location::current());

}  // namespace tfc
