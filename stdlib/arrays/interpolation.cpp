// Piecewise linear functions.

#include "stdlib/support.h"
#include "tfc/numeric.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

/// Beyond the points it gives the nearest one's value. All operands have one float dtype.
Tensor piecewise_linear(const Tensor& x, const Tensor& xp, const Tensor& fp) {
  const Tensor next = searchsorted(stop_gradient(xp), stop_gradient(x), {.side = "right"});
  const TakeOptions clamped{.mode = "clamp"};
  const Tensor x0 = take(xp, next - 1, clamped);
  const Tensor x1 = take(xp, next, clamped);
  const Tensor f0 = take(fp, next - 1, clamped);
  const Tensor f1 = take(fp, next, clamped);

  const Tensor fraction = (x - x0) / (x1 - x0);
  // Every point between a number and an infinity is that infinity, where `lerp` would give NaN.
  const Tensor beside_infinity = where(x == x0, f0, f0 + f1);
  const Tensor inside = where(isfinite(f0) & isfinite(f1), lerp(f0, f1, fraction), beside_infinity);
  const Tensor is_outside = (next == 0) | (next == xp.size(0));
  return where(isnan(x), x, where(is_outside, f0, inside));
}

}  // namespace

Tensor interp(const Operand& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  return fused(Key("interp"), x.where, {x, xp, fp, options.left, options.right}, [](const Tensors& in) {
    const auto message = [&] {
      return fmt::format("interp needs vectors xp and fp of one length, but got {} and {}", describe(in[1]),
                         describe(in[2]));
    };
    if (in[1].rank() != 1 || in[2].rank() != 1) throw Error(message());
    check_equal_sizes(in[1].size(0), in[2].size(0), message);
    check(in[1].size(0) > 0, "interp needs at least one point");

    const DType dtype = float_type({in[0], in[1], in[2]});
    const DType wide = accumulator_of(dtype);
    const Tensor places = in[0].astype(wide);
    const Tensor points = in[1].astype(wide);
    Tensor result = piecewise_linear(places, points, in[2].astype(wide));
    if (in[3].defined()) {
      require_number("interp", "left", in[3]);
      result = where(places < take(points, 0, {.mode = "drop"}), in[3], result);
    }
    if (in[4].defined()) {
      require_number("interp", "right", in[4]);
      result = where(places > take(points, -1, {.mode = "drop"}), in[4], result);
    }
    return result.astype(dtype);
  });
}

}  // namespace tfc
