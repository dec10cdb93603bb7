// The logarithms, and the functions that are built on them. Range reduction writes x as 2^e (1 + f), with 1 + f within
// a factor of sqrt(2) of 1. Then log(1 + f) is 2 atanh(s), for s = f / (2 + f).

#include <cmath>
#include <numbers>

#include "compiler/backend/math/functions.h"

namespace tfc::math {
namespace {

constexpr long double long_ln2 = std::numbers::ln2_v<long double>;
constexpr double largest_square = 0.0295;  ///< Of s.

struct Parts {
  Number e, f;
};

/// The e and f of a positive, finite number.
Parts take_apart(Number x) {
  const int fraction_bits = x.digits() - 1;
  const Number is_subnormal = x < std::ldexp(1.0, 1 - x.bias());
  const Number bits = select(is_subnormal, x * std::ldexp(1.0, x.digits()), x).recast();
  const Number exponent = (bits - x.like(std::sqrt(0.5)).recast()) >> fraction_bits;
  const Number e = exponent.to(i32).to(x.dtype());
  return {select(is_subnormal, e - x.digits(), e), (bits - (exponent << fraction_bits)).recast() - 1};
}

/// The series of 2 atanh(s) in z = s^2, from its term in s^power on.
Number atanh_from(int power, Number z, double tolerance) {
  return polynomial(z, series([&](int k) { return 2.0L / (2 * k + power); }, 20), 0, largest_square, tolerance);
}

Number small_log1p(Number f, int digits) {
  const Number s = f / (f + 2), z = s * s;
  return f - s * (f - z * atanh_from(3, z, tolerance(digits, largest_square / 2)));
}

/// e * factor + rest, where the first part of the product is exact.
Number add_multiple(Number e, long double factor, Number rest) {
  const auto [high, low] = split(factor, e.digits() - 12);
  return e * high + (e * low + rest);
}

Number with_special_cases(Number x, Number logarithm) {
  return select(x > 0, select(x == infinity, x, logarithm), select(x == 0, x.like(-infinity), not_a_number));
}

/// log1p(argument), for asinh and acosh. For a huge x the argument may have overflowed, and the result is log(2 x).
Number log1p_or_log_of_twice(Number x, Number argument) {
  const Number is_huge = x > std::ldexp(1.0, x.digits() + 2);
  return log1p(select(is_huge, x, argument)) + select(is_huge, x.like(std::numbers::ln2), 0);
}

/// The logarithm of an f64 to 63 bits, as 26 leading digits and the rest.
std::pair<Number, Number> long_log(Number x) {
  const auto [e, f] = take_apart(x);
  // With 17 digits, s has an exact cube. What it lacks is t, by the addition theorem of atanh.
  const Number s = leading(f / (f + 2), 17), z = s * s, cube = s * z, f_high = leading(f, 26);
  const Number t = (f - s * 2 - s * f_high - s * (f - f_high)) / (f + 2 - f * s);
  const Number third = leading(cube * (1.0 / 3), 26);
  const Number small_terms = (t + (cube - third * 3 + t * t * t) * (1.0 / 3)) * 2 +
                             cube * z * atanh_from(5, z, tolerance(64, largest_square * largest_square / 2));

  constexpr double ln2_high = 0x1.62e42fefa2p-1, ln2_low = 0x1.9ef35793c7673p-41;
  const auto [first, first_error] = exact_sum(e * ln2_high, s * 2);
  const auto [sum, error] = exact_sum(first, third * 2);
  const Number rest = e * ln2_low + first_error + error + small_terms, high = leading(sum + rest, 26);
  return {high, sum - high + rest};
}

/// x^y, for a positive, finite x. An error in y log(x) is multiplied by up to the exponent's range, hence the extra
/// digits.
Number plain_pow(Number x, Number y) {
  if (x.dtype() == f32) {
    const auto [e, f] = take_apart(x);
    const Number logarithm = e.to(f64) * std::numbers::ln2 + small_log1p(f.to(f64), 34);
    return exp_of_sum(y.to(f64) * logarithm, 0, 0, 28).to(f32);
  }
  const auto [high, low] = long_log(x);
  const Number y_high = leading(y, 26);
  return exp_of_sum(y_high * high, clamp((y - y_high) * high + y * low, 0x1p-10), 0, 56);
}

}  // namespace

Number log(Number x) {
  const auto [e, f] = take_apart(x);
  return with_special_cases(x, add_multiple(e, long_ln2, small_log1p(f, x.digits())));
}

Number log2(Number x) {
  const auto [e, f] = take_apart(x);
  return with_special_cases(x, e + small_log1p(f, x.digits()) * std::numbers::log2e);
}

Number log10(Number x) {
  const auto [e, f] = take_apart(x);
  constexpr long double log10e = std::numbers::log10e_v<long double>;
  return with_special_cases(x, add_multiple(e, long_ln2 * log10e, small_log1p(f, x.digits()) * std::numbers::log10e));
}

Number log1p(Number x) {
  const Number sum = x + 1, lost = (x - (sum - 1)) / sum;
  const auto [e, f] = take_apart(sum);
  return select(x == 0, x, with_special_cases(sum, add_multiple(e, long_ln2, small_log1p(f, x.digits()) + lost)));
}

Number asinh(Number x) {
  const Number a = abs(x), z = x * x;
  return copysign(log1p_or_log_of_twice(a, a + z / (1 + sqrt(1 + z))), x);
}

Number acosh(Number x) {
  const Number t = x - 1;
  return select(x < 1, not_a_number, log1p_or_log_of_twice(x, t + sqrt(t * t + t * 2)));
}

Number atanh(Number x) {
  const Number a = abs(x);
  return copysign(log1p(a * 2 / (1 - a)) * 0.5, x);
}

Number cbrt(Number x) {
  const Number a = abs(x), guess = exp2(log2(a) * (1.0 / 3));
  const Number root = guess - (guess - a / guess / guess) * (1.0 / 3);
  return select((a > 0) & (a < infinity), copysign(root, x), x);
}

Number pow(Number x, Number y) {
  // Beyond this, every power is 0, 1 or infinite, and every exponent even.
  y = clamp(y, 0x1p70);
  const Number a = abs(x), is_ordinary = (a > 0) & (a < infinity);
  const Number extreme = select((a == 0) ^ (y < 0), x.like(0), infinity);
  const Number magnitude = select(is_ordinary, plain_pow(a, y), select((x != x) | (y != y), x + y, extreme));

  const Number whole = apply(ir::Op::trunc, {y}), has_fraction = whole != y;
  const Number is_odd = (whole == y) & (apply(ir::Op::trunc, {y * 0.5}) != y * 0.5);
  const Number power = select(is_odd, copysign(magnitude, x), magnitude);
  return select((x == 1) | (y == 0), 1, select((x < 0) & is_ordinary & has_fraction, not_a_number, power));
}

}  // namespace tfc::math
