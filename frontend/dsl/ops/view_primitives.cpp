#include "frontend/dsl/ops/view_primitives.h"

#include <algorithm>

#include "frontend/dsl/trace/promotion.h"

namespace tfc::detail {
namespace {

/// An Array on x's memory, whose shape and strides the caller may change. A plain number first gets memory.
rt::Array window_on(const Tensor& x) { return array_of(x.is_number() ? contiguous(x) : x); }

std::vector<int64_t> constants(const Sizes& sizes) {
  std::vector<int64_t> values;
  for (const Size& size : sizes) values.push_back(size.constant());
  return values;
}

/// The strides of `array` in a shape that differs from its own only in axes of size 1.
std::optional<std::vector<int64_t>> strides_with_other_ones(const rt::Array& array, const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  int from = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (from < array.rank() && array.shape[from] == 1) ++from;
    if (from == array.rank() || array.shape[from] != shape[axis]) return std::nullopt;
    strides[axis] = array.strides[from++];
  }
  return strides;
}

}  // namespace

Tensor contiguous(const Tensor& x) {
  if (!x.is_number() && !x.is_traced() && array_of(x).is_contiguous()) return x;
  return fused("contiguous", {}, {x}, [](const Tensors& in) { return settled(in[0]); });
}

Tensor reshape_view(const Tensor& x, const Sizes& shape) {
  if (is_tracing()) return wrap(builder().reshape(value_of(settled(x)), shape));
  rt::Array array = window_on(x);
  std::vector<int64_t> sizes = constants(shape);
  rt::checked_bytes(array.dtype, sizes);
  const auto strides = array.is_contiguous() ? rt::contiguous_strides(sizes) : strides_with_other_ones(array, sizes);
  if (!strides) return reshape_view(contiguous(x), shape);
  array.shape = std::move(sizes);
  array.strides = *strides;
  return make_tensor(std::move(array));
}

Tensor transpose_view(const Tensor& x, const std::vector<int64_t>& order) {
  if (is_tracing()) return wrap(builder().transpose(value_of(settled(x)), order));
  const rt::Array from = window_on(x);
  rt::Array array = from;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    array.shape[axis] = from.shape[order[axis]];
    array.strides[axis] = from.strides[order[axis]];
  }
  return make_tensor(std::move(array));
}

Tensor slice_view(const Tensor& x, int axis, const Size& start, const Size& count, int64_t step) {
  if (is_tracing()) return wrap(builder().slice(value_of(x), axis, start, count, step));
  rt::Array array = window_on(x);
  array.shape[axis] = count.constant();
  if (array.numel() > 0) array.data += start.constant() * array.strides[axis] * size_of(array.dtype);
  if (array.shape[axis] > 1) array.strides[axis] *= step;
  return make_tensor(std::move(array));
}

Tensor broadcast_view(std::string_view name, const Tensor& x, const Sizes& shape) {
  const auto message = [&] {
    return fmt::format("{} cannot broadcast {} to {}", name, tfc::describe(x), describe(shape));
  };
  if (x.rank() > static_cast<int>(shape.size())) throw Error(message());
  const Sizes own = sizes_of(x);
  if (own == shape && is_tracing()) return wrap(value_of(settled(x)));
  Sizes aligned = ir::joined(Sizes(shape.size() - own.size(), 1), own);
  bool grows = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Size& size = aligned[axis];
    // A symbol that is 1 in this call broadcasts too, under a guard.
    if (example_of(size) == 1 && example_of(shape[axis]) != 1 && decide(size, Relation::equal, 1)) size = 1;
    if (size != 1) require(size, Relation::equal, shape[axis], message);
    grows |= size == 1 && shape[axis] != 1;
  }
  if (is_tracing()) {
    const Value lined_up = value_of(aligned == own || own.empty() ? settled(x) : reshape_view(x, aligned));
    return wrap(grows || own.empty() ? builder().broadcast(lined_up, shape) : lined_up);
  }
  rt::Array array = window_on(reshape_view(x, aligned));
  array.shape = constants(shape);
  rt::checked_bytes(array.dtype, array.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (aligned[axis] != shape[axis]) array.strides[axis] = 0;
  return make_tensor(std::move(array));
}

}  // namespace tfc::detail
