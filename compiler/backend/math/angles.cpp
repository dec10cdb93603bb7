// The trigonometric functions. Range reduction writes an angle as n quarter turns plus a rest r of at most an eighth of
// a turn. Polynomials give the sine and cosine of r, and the last two bits of n choose between them and give the sign.

#include <cmath>
#include <numbers>

#include "compiler/backend/math/functions.h"

namespace tfc::math {
namespace {

using std::numbers::pi;

struct Angle {
  Number r;
  Number quarters;  ///< Only its last two bits count.

  Number small_sin() const { return copysign(r + r * (r * r) * even_series(3), r); }
  Number small_cos() const { return 1 + (r * r) * even_series(2); }
  Number is_odd(int more = 0) const { return ((quarters + more) & 1) != 0; }

  /// After `more` further quarter turns.
  Number sine(int more) const {
    const Number sign = (quarters + more) >> 1 << (8 * size_of(r.dtype()) - 1);
    return (select(is_odd(more), small_cos(), small_sin()).recast() ^ sign).recast();
  }

 private:
  /// -1 / first! + r^2 / (first + 2)! - and so on.
  Number even_series(int first) const {
    const Series terms = series([&](int k) { return (k % 2 ? 1 : -1) * inverse_factorial(2 * k + first); }, 16);
    return polynomial(r * r, terms, 0, 0.618, tolerance(r.digits(), 0.8));
  }
};

/// The parts of pi / 2 have 29 digits, so their multiples are exact up to here.
constexpr double largest_angle = 0x1p24;

// Cody and Waite's reduction, which subtracts n * pi / 2 in several parts. An angle can lie so close to a multiple of
// pi / 2 that the difference needs more than twice its digits.
Angle from_radians(Number x) {
  const Number wide = x.to(f64);
  const Nearest n = nearest(wide * (2 / pi));
  const Number r = wide - n.real * 0x1.921fb54p+0;
  if (x.dtype() == f32) return {(r - n.real * 0x1.10b4611a62633p-30).to(f32), n.low_bits.to(i32)};
  const auto [second, second_error] = exact_sum(r, n.real * -0x1.10b4611p-30);
  const auto [third, third_error] = exact_sum(second, n.real * -0x1.4c4c662p-59);
  return {third - (n.real * 0x1.1701b839a252p-88 - second_error - third_error), n.low_bits};
}

Angle from_half_turns(Number x) {
  const Number turn = x - apply(ir::Op::round, {x * 0.5}) * 2;
  const Nearest n = nearest(turn * 2);
  const Number rest = turn - n.real * 0.5, first = leading(rest, x.digits() / 2);
  const auto [high, low] = split(std::numbers::pi_v<long double>, x.digits() / 2);
  return {first * high + ((rest - first) * high + rest * low), n.low_bits};
}

/// Leaves the op to libm where the angle is huge.
Number unless_huge(ir::Op op, Number x, Number value) {
  ir::Builder& b = x.builder();
  const auto slowly = [&] { return ir::Values{b.apply(op, x.value())}; };
  return {b, b.cond((abs(x) > largest_angle).value(), slowly, [&] { return ir::Values{value.value()}; })[0]};
}

/// count * pi / 4 + x, with more digits of pi than the dtype has.
Number eighth_turns_plus(Number count, Number x) {
  const auto [high, low] = split(std::numbers::pi_v<long double> / 4, x.digits() - 3);
  return count * high + (count * low + x);
}

/// asin(|x|) up to 1 / 2, and beyond that acos(|x|).
Number asin_or_acos(Number x) {
  const Number a = abs(x), is_large = a > 0.5;
  const Number z = select(is_large, (1 - a) * 0.5, x * x), s = select(is_large, sqrt(z), a);
  long double product = 1;
  const Series rest = series([&](int k) {
    product *= (2 * k + 1.0L) / (2 * k + 2);
    return product / (2 * k + 3);
  });
  const Number angle = s + s * z * polynomial(z, rest, 0, 0.25, tolerance(x.digits(), 0.5));
  return select(is_large, angle * 2, angle);
}

/// atan(a) for an a that is not negative, as eighth turns and a rest.
std::pair<Number, Number> atan_parts(Number a) {
  const Number is_steep = a > std::numbers::sqrt2 + 1, is_flat = a < std::numbers::sqrt2 - 1;
  const Number t = select(is_steep, -1, select(is_flat, a, a - 1)) / select(is_steep, a, select(is_flat, 1, a + 1));
  const Series rest = series([](int k) { return (k % 2 ? 1.0L : -1.0L) / (2 * k + 3); });
  return {select(is_steep, 2, select(is_flat, a.like(0), 1)),
          t + t * (t * t) * polynomial(t * t, rest, 0, 0.172, tolerance(a.digits(), 0.2))};
}

}  // namespace

Number sin(Number x) { return unless_huge(ir::Op::sin, x, from_radians(x).sine(0)); }
Number cos(Number x) { return unless_huge(ir::Op::cos, x, from_radians(x).sine(1)); }

Number tan(Number x) {
  const Angle angle = from_radians(x);
  const Number s = angle.small_sin(), c = angle.small_cos();
  return unless_huge(ir::Op::tan, x, select(angle.is_odd(), -c, s) / select(angle.is_odd(), s, c));
}

Number sinpi(Number x) {
  const Number value = from_half_turns(x).sine(0);
  return select(value == 0, copysign(0, x), value);
}

// Adding 0 turns -0 into 0.
Number cospi(Number x) { return from_half_turns(x).sine(1) + 0; }

Number asin(Number x) {
  const Number angle = asin_or_acos(x);
  return copysign(select(abs(x) > 0.5, eighth_turns_plus(x.like(2), -angle), angle), x);
}

Number acos(Number x) {
  const Number angle = copysign(asin_or_acos(x), x), is_large = abs(x) > 0.5;
  return eighth_turns_plus(select(is_large, select(x < 0, x.like(4), 0), 2), select(is_large, angle, -angle));
}

Number atan(Number x) {
  const auto [eighths, rest] = atan_parts(abs(x));
  return copysign(eighth_turns_plus(eighths, rest), x);
}

Number atan2(Number y, Number x) {
  const Number rise = abs(y), run = abs(x), is_left = x.recast() < 0;
  const auto [eighths, rest] = atan_parts(select(rise == run, select(rise == 0, rise, 1), rise / run));
  return copysign(eighth_turns_plus(select(is_left, 4 - eighths, eighths), select(is_left, -rest, rest)), y);
}

Number hypot(Number x, Number y) {
  const Number a = abs(x), b = abs(y), size = a + b;
  // Scaled so that the larger square neither overflows nor underflows.
  const double far = std::ldexp(1.0, x.bias() * 4 / 10), step = std::ldexp(1.0, x.bias() * 7 / 10);
  const auto factor = [&](double if_large) {
    return select(size > far, if_large, select(size < 1 / far, x.like(1 / if_large), 1));
  };
  const Number p = a * factor(1 / step), q = b * factor(1 / step);
  return select((a == infinity) | (b == infinity), infinity, sqrt(p * p + q * q) * factor(step));
}

}  // namespace tfc::math
