#include "compiler/interp/ops.h"

namespace tfc::interp {
namespace {

using ir::Op;

/// The row-major position of the index that has `coordinate(axis)` on each axis.
int64_t position_in(const Shape& shape, FunctionRef<int64_t(size_t)> coordinate) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + coordinate(axis);
  return position;
}

/// The view that reads its operand at `source(index, axis)` on each of the operand's axes.
Tensor pull(const Call& call, FunctionRef<int64_t(const Shape&, size_t)> source) {
  const Tensor& x = call.args[0];
  Tensor result = call.new_result();
  for_each_index(call.shape, [&](int64_t position, const Shape& index) {
    result.set(position, x[position_in(x.shape(), [&](size_t axis) { return source(index, axis); })]);
  });
  return result;
}

/// Puts each element of `x` at `target(index, axis)` on each axis, unless that lies outside.
void push(const Tensor& x, Tensor& result, FunctionRef<int64_t(const Shape&, size_t)> target) {
  for_each_index(x.shape(), [&](int64_t position, const Shape& index) {
    bool is_inside = true;
    const int64_t place = position_in(result.shape(), [&](size_t axis) {
      const int64_t coordinate = target(index, axis);
      is_inside &= coordinate >= 0 && coordinate < result.shape()[axis];
      return is_inside ? coordinate : 0;
    });
    if (is_inside) result.set(place, x[position]);
  });
}

}  // namespace

Tensor view(const Call& call) {
  const Tensor& x = call.args[0];
  const std::vector<int64_t>& ints = call.node.ints;
  const auto window = [&](const Shape& index, size_t axis) { return call.sizes[axis] + index[axis] * ints[axis]; };
  switch (call.node.op) {
    case Op::reshape: return x.copy(call.shape);
    case Op::broadcast:
      return pull(call, [&](const Shape& index, size_t axis) { return x.shape()[axis] == 1 ? 0 : index[axis]; });
    case Op::slice: return pull(call, window);
    case Op::transpose: {
      Shape inverse(ints.size());
      for (size_t axis = 0; axis < ints.size(); ++axis) inverse[ints[axis]] = static_cast<int64_t>(axis);
      return pull(call, [&](const Shape& index, size_t axis) { return index[inverse[axis]]; });
    }
    case Op::roll:
      return pull(call, [&](const Shape& index, size_t axis) {
        return axis == ints[0] ? floor_remainder(index[axis] - call.sizes[0], call.shape[axis]) : index[axis];
      });
    case Op::pad: {
      Tensor result = call.new_result(call.args[1][0]);
      push(x, result, window);
      return result;
    }
    default: {  // Concatenation.
      Tensor result = call.new_result();
      int64_t start = 0;
      for (const Tensor& part : call.args) {
        push(part, result,
             [&](const Shape& index, size_t axis) { return index[axis] + (axis == ints[0] ? start : 0); });
        start += part.shape()[ints[0]];
      }
      return result;
    }
  }
}

}  // namespace tfc::interp
