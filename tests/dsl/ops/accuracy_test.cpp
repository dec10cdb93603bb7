// Each f32 function against the same device's f64 one, which compiler/backend/math_test.cpp checks against long double.
// `test-dsl "[errors]"` tries every f32, and prints the figures of docs/numerics.md.

#include <fmt/core.h>

#include "tests/support/test.h"

namespace tfc::test {
namespace {

struct Bounded {
  const char* name;
  Tensor (*function)(const Tensor& x, const Tensor& y);
  double bound;  ///< In units in the last place.
};

#define OF_ONE(name, bound) {#name, [](const Tensor& x, const Tensor&) { return name(x); }, bound}
#define OF_TWO(name, bound) {#name, [](const Tensor& x, const Tensor& y) { return name(x, y); }, bound}
const Bounded bounded_functions[] = {
    OF_ONE(exp, 3),   OF_ONE(exp2, 3),  OF_ONE(expm1, 2), OF_ONE(log, 2),    OF_ONE(log2, 2),  OF_ONE(log10, 3),
    OF_ONE(log1p, 2), OF_ONE(sin, 2),   OF_ONE(cos, 2),   OF_ONE(tan, 4),    OF_ONE(sinpi, 2), OF_ONE(cospi, 2),
    OF_ONE(asin, 3),  OF_ONE(acos, 2),  OF_ONE(atan, 3),  OF_TWO(atan2, 3),  OF_ONE(sinh, 4),  OF_ONE(cosh, 3),
    OF_ONE(tanh, 3),  OF_ONE(asinh, 4), OF_ONE(acosh, 4), OF_ONE(atanh, 4),  OF_ONE(erf, 3),   OF_ONE(cbrt, 2),
    OF_TWO(hypot, 3), OF_TWO(pow, 4),   OF_ONE(rsqrt, 3), OF_ONE(sqrt, 0.5),
};

Tensor error_in_ulps(const Tensor& got, const Tensor& exact) {
  // The exponent of `exact` as an f32, whose unit in the last place is 2^(exponent - 23). An f64's bias is 1023.
  const Tensor exponent = clip((bitcast(abs(exact), i64) >> 52) - 1023, -126, 127);
  // An infinity counts as the number after the largest, since a result may be rounded either way there.
  const auto finite = [](const Tensor& x) { return clip(x, -0x1p128, 0x1p128); };
  const Tensor ulps_per_unit = bitcast((1023 + 23 - exponent) << 52, f64);
  const Tensor error = abs(finite(got.astype(f64)) - finite(exact)) * ulps_per_unit;
  const Tensor is_wrong = isnan(got) != isnan(exact) || (exact == 0 && signbit(got) != signbit(exact));
  return where(is_wrong, INFINITY, where(isnan(got), 0, error));
}

/// The largest error over the bit patterns that are multiples of `step`. The second operand is a hash of the first:
/// half the time any f32, and else one from -16 to 16.
double largest_error(const Bounded& tested, int64_t step) {
  const auto sweep = jit([&](const Tensor& count) {
    const Tensor bits = (arange(count) * step).astype(u32), mixed = bits * 0x9E3779B9U;
    const Tensor x = bitcast(bits, f32);
    const Tensor y = where((mixed & 256) == 0, bitcast(mixed, f32), bitcast(mixed, i32).astype(f32) * 0x1p-27);
    return max(error_in_ulps(tested.function(x, y), tested.function(x.astype(f64), y.astype(f64))));
  });
  return sweep(Tensor((int64_t{1} << 32) / step)).item<double>();
}

void check_accuracy(int64_t step, bool prints) {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp) || on(Device::Kind::sim)) return;
  for (const Bounded& tested : bounded_functions) {
    const double error = largest_error(tested, step);
    if (prints) fmt::print("{} {} {:.2f} ulp\n", device_name, tested.name, error);
    CAPTURE(tested.name);
    CHECK(error <= tested.bound);
  }
}

TEST_CASE("f32 functions stay within their bounds") { check_accuracy(1 << 14, false); }

TEST_CASE("the errors of f32 functions over all arguments", "[.errors]") { check_accuracy(1, true); }

}  // namespace
}  // namespace tfc::test
