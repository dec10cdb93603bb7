// The exponential and hyperbolic functions, and erf. Range reduction writes e^x as 2^n e^r, for a whole n and an r of
// at most ln(2) / 2. A polynomial gives e^r, and n goes into the exponent's bits.

#include <cmath>
#include <numbers>

#include "compiler/backend/math/functions.h"

namespace tfc::math {
namespace {

using std::numbers::ln2;

/// e^r - 1 to about `digits` bits, for a reduced r.
Number small_expm1(Number r, int digits) {
  const Series rest = series([](int k) { return inverse_factorial(k + 2); }, 24);
  return r + r * r * polynomial(r, rest, -0.348, 0.348, tolerance(digits, 0.17));
}

/// r = x + tail - n ln(2). ln(2) is split in two, so that its first part times n is exact. A literal tail counts as 0.
Number remainder_after(Number x, Number n, Number tail) {
  const auto [high, low] = split(std::numbers::ln2_v<long double>, x.digits() - 12);
  const Number exact = x - n * high;
  return tail.value() == ir::no_value ? exact - n * low : exact + (tail - n * low);
}

/// x * 2^n, where `n` was made with an offset of twice the bias. It multiplies by two powers, each about half of n, so
/// that the result can be subnormal or infinite.
Number scale_by(Number x, const Nearest& n) {
  const Number first = n.low_bits >> 1 << (x.digits() - 1);
  return x * first.recast() * ((n.low_bits << (x.digits() - 1)) - first).recast();
}

/// power(x), with x clamped to just beyond where the result overflows, and 0 where it underflows. Adding `unit` to x
/// doubles the result.
Number within_range(Number x, double unit, FunctionRef<Number(Number)> power) {
  // A product that underflows takes some processors a hundred cycles, and masks of -inf are common.
  const Number vanishes = x < -(x.bias() + x.digits()) * unit;
  return select(vanishes, 0, power(select(vanishes, 0, min(x, (x.bias() + 3) * unit))));
}

/// e^x - 1, for an x that neither overflows nor is far below 0.
Number plain_expm1(Number x) {
  const Nearest n = nearest(x * std::numbers::log2e, x.bias() - 1);
  const Number half_power = (n.low_bits << (x.digits() - 1)).recast();
  return (half_power * small_expm1(remainder_after(x, n.real, 0), x.digits() + 2) + (half_power - 0.5)) * 2;
}

Number unless_tiny(Number x, Number value) { return select(abs(x) < std::ldexp(1.0, -x.digits() - 1), x, value); }

}  // namespace

long double inverse_factorial(int n) {
  long double factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  return 1 / factorial;
}

Number exp_of_sum(Number x, Number tail, int scale, int digits) {
  return within_range(x, ln2, [&](Number y) {
    const Nearest n = nearest(y * std::numbers::log2e, 2 * x.bias() + scale);
    return scale_by(small_expm1(remainder_after(y, n.real, tail), digits) + 1, n);
  });
}

Number exp(Number x) { return exp_of_sum(x, 0, 0, x.digits()); }

Number exp2(Number x) {
  return within_range(x, 1, [&](Number y) {
    const Nearest n = nearest(y * 1, 2 * x.bias());
    return scale_by(small_expm1((y - n.real) * ln2, x.digits()) + 1, n);
  });
}

Number expm1(Number x) { return unless_tiny(x, plain_expm1(min(max(x, -x.digits()), (x.bias() + 1.4) * ln2))); }

Number sinh(Number x) {
  const Number half = exp_of_sum(abs(x), 0, -1, x.digits()), a = abs(x), z = x * x;
  const Series rest = series([](int k) { return inverse_factorial(2 * k + 3); }, 16);
  const Number small = a + a * z * polynomial(z, rest, 0, 1, tolerance(x.digits(), 1));
  return copysign(select(a < 1, small, half - 0.25 / half), x);
}

Number cosh(Number x) {
  const Number half = exp_of_sum(abs(x), 0, -1, x.digits());
  return half + 0.25 / half;
}

Number tanh(Number x) {
  const Number grown = plain_expm1(min(abs(x), 20) * 2);
  return copysign(grown / (grown + 2), x);
}

// One polynomial below 1, and another for 1 - erf from there to where erf rounds to 1.
Number erf(Number x) {
  constexpr long double slope = 2 * std::numbers::inv_sqrtpi_v<long double>;
  const Number a = abs(x);
  const Series rest =
      series([](int k) { return (k % 2 ? -slope : slope) * inverse_factorial(k) / (2 * k + 1) - (k == 0); }, 28);
  const Number small = a + a * polynomial(x * x, rest, 0, 1, tolerance(x.digits(), 1));

  const double reach = x.dtype() == f32 ? 1.46875 : 2.46875;
  const long double middle = 1 + reach;
  // The derivative g of erfc has g' = -2 x g, which gives each of its coefficients from the two before.
  long double before = 0, current = -slope * std::exp(-middle * middle);
  const auto term = [&](int k) {
    if (k == 0) return std::erfc(middle);
    before = std::exchange(current, -2 * (middle * current + before) / k);
    return before / k;
  };
  const Number complement =
      polynomial(a - (1 + reach), series(term, 2 * x.digits() + 16), -reach, reach, tolerance(x.digits(), 1));
  return copysign(select(a < 1, small, select(a > 1 + 2 * reach, 1, min(1 - complement, 1))), x);
}

}  // namespace tfc::math
