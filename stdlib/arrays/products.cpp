// Products along chosen axes.

#include <numeric>

#include "stdlib/arrays/axes.h"
#include "stdlib/support.h"
#include "tfc/matrices.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

void check_paired_axes(const char* function, const Tensor& a, int axis_of_a, const Tensor& b, int axis_of_b) {
  check_equal_sizes(a.size(axis_of_a), b.size(axis_of_b), [&] {
    return fmt::format("{} needs equal sizes along axis {} of {} and axis {} of {}", function, axis_of_a, describe(a),
                       axis_of_b, describe(b));
  });
}

/// One matrix product, whose depth is all the paired axes.
Tensor contract_pairs(const char* function, const Tensor& a, const Tensor& b, const std::vector<int>& axes_of_a,
                      const std::vector<int>& axes_of_b) {
  require(axes_of_a.size() == axes_of_b.size(), "{} needs as many axes of each operand, but got {} and {}", function,
          axes_of_a.size(), axes_of_b.size());
  const std::vector<int> depth_of_a = checked_axes(function, a, axes_of_a);
  const std::vector<int> depth_of_b = checked_axes(function, b, axes_of_b);
  for (size_t k = 0; k < depth_of_a.size(); ++k) check_paired_axes(function, a, depth_of_a[k], b, depth_of_b[k]);

  const Shape rows = sizes_along(a, other_axes(a, depth_of_a));
  const Shape columns = sizes_along(b, other_axes(b, depth_of_b));
  const Dim depth = product(sizes_along(a, depth_of_a));
  const DType dtype = result_type({a, b});
  const Tensor left = reshape(joined_at_end(a.astype(dtype), depth_of_a), {product(rows), depth});
  const Tensor right = reshape(joined_at_end(b.astype(dtype), depth_of_b), {product(columns), depth});

  Shape shape = rows;
  shape.insert(shape.end(), columns.begin(), columns.end());
  return reshape(matmul(left, transpose(right)), shape);
}

std::vector<int> consecutive_axes(int first, int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// The three entries along `axis`.
Tensors cross_components(const Tensor& x, int axis) {
  const Tensor vectors = moveaxis(x, checked_axis("cross", x, axis), 0);
  check_equal_sizes(vectors.size(0), 3,
                    [&] { return fmt::format("cross needs 3 entries along axis {}, but got {}", axis, describe(x)); });
  return {vectors[0], vectors[1], vectors[2]};
}

}  // namespace

Tensor tensordot(const Operand& a, const Operand& b, int count) {
  const CallSite at(a.where);
  require(count >= 0 && count <= a.rank() && count <= b.rank(), "tensordot cannot sum over {} axes of {} and {}", count,
          describe(a), describe(b));
  return tensordot(a, b, consecutive_axes(a.rank() - count, count), consecutive_axes(0, count));
}

Tensor tensordot(const Operand& a, const Operand& b, const std::vector<int>& axes_of_a,
                 const std::vector<int>& axes_of_b) {
  return fused(Key("tensordot", axes_of_a, axes_of_b), a.where, {a, b},
               [&](const Tensors& in) { return contract_pairs("tensordot", in[0], in[1], axes_of_a, axes_of_b); });
}

Tensor dot(const Operand& a, const Operand& b) {
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  return fused(Key("dot"), a.where, {a, b}, [](const Tensors& in) {
    const int depth_of_b = in[1].rank() == 1 ? 0 : -2;
    return contract_pairs("dot", in[0], in[1], {-1}, {depth_of_b});
  });
}

Tensor vecdot_along(const Operand& a, const Operand& b, int axis) {
  return fused(Key("vecdot_along", axis), a.where, {a, b}, [&](const Tensors& in) {
    const int axis_of_a = checked_axis("vecdot", in[0], axis);
    const int axis_of_b = checked_axis("vecdot", in[1], axis);
    check_paired_axes("vecdot", in[0], axis_of_a, in[1], axis_of_b);
    return vecdot(moveaxis(in[0], axis_of_a, -1), moveaxis(in[1], axis_of_b, -1));
  });
}

Tensor cross(const Operand& a, const Operand& b, AxisOption options) {
  return fused(Key("cross", options.axis), a.where, {a, b}, [&](const Tensors& in) {
    const DType dtype = result_type(in);
    require(dtype != bool_, "cross needs numbers, but got {} and {}", describe(in[0]), describe(in[1]));
    const Tensors u = cross_components(in[0].astype(accumulator_of(dtype)), options.axis);
    const Tensors v = cross_components(in[1].astype(accumulator_of(dtype)), options.axis);
    const Tensor x = u[1] * v[2] - u[2] * v[1];
    const Tensor y = u[2] * v[0] - u[0] * v[2];
    const Tensor z = u[0] * v[1] - u[1] * v[0];
    return stack({x, y, z}, options).astype(dtype);
  });
}

}  // namespace tfc
