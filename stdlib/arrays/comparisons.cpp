// Comparisons within a tolerance, and of whole tensors.

#include "stdlib/support.h"
#include "tfc/numeric.h"

namespace tfc {
namespace {

using namespace lib;

/// A float in which the difference neither wraps, as that of integers would, nor loses a tolerance, as a half would.
DType type_for_difference(const Tensor& a, const Tensor& b) {
  const DType common = result_type({a, b});
  if (is_complex(common)) return a.is_weak() && b.is_weak() ? c128 : common;
  if (!is_float(common) || (a.is_weak() && b.is_weak())) return f64;
  return accumulator_of(common);
}

/// The entries of x below these sizes, which are at most its own.
Tensor corner_of(Tensor x, const Shape& sizes) {
  for (int axis = 0; axis < x.rank(); ++axis) x = take(x, arange(sizes[axis]), {.axis = axis, .mode = "drop"});
  return x;
}

}  // namespace

Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return fused(Key("isclose", options.equal_nan), a.where, {a, b, options.rtol, options.atol}, [&](const Tensors& in) {
    const DType dtype = type_for_difference(in[0], in[1]);
    const Tensor value = in[0].astype(dtype);
    const Tensor reference = in[1].astype(dtype);
    const Tensor tolerance = in[3] + in[2] * abs(reference);
    const Tensor is_near = isfinite(value) & isfinite(reference) & (abs(value - reference) <= tolerance);
    const Tensor is_close = is_near | (value == reference);
    return options.equal_nan ? is_close | (isnan(value) & isnan(reference)) : is_close;
  });
}

Tensor allclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return fused(Key("allclose", options.equal_nan), a.where, {a, b, options.rtol, options.atol},
               [&](const Tensors& in) { return all(isclose(in[0], in[1], {in[2], in[3], options.equal_nan})); });
}

Tensor array_equal(const Operand& a, const Operand& b, ArrayEqualOptions options) {
  return fused(Key("array_equal", options.equal_nan), a.where, {a, b}, [&](const Tensors& in) {
    if (in[0].rank() != in[1].rank()) return full({}, false);
    // One trace serves equal and unequal sizes alike, so it compares the entries that both tensors have.
    Tensor same_shape = true;
    Shape shared;
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      same_shape = same_shape & (in[0].size(axis) == in[1].size(axis));
      shared.emplace_back(minimum(in[0].size(axis), in[1].size(axis)));
    }
    const Tensor left = corner_of(in[0], shared);
    const Tensor right = corner_of(in[1], shared);
    Tensor matches = left == right;
    if (options.equal_nan) matches = matches | (isnan(left) & isnan(right));
    return same_shape & all(matches);
  });
}

}  // namespace tfc
