// What every elementwise op computes.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/ir/op.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

/// sin(pi (x + quarter_turns / 2)). The argument is reduced exactly, before it is multiplied by pi.
double half_turn_sine(double x, int quarter_turns) {
  if (!std::isfinite(x)) return NAN;
  const double turn = std::remainder(x, 2.0);
  const double quarters = std::nearbyint(2 * turn);
  const double angle = std::numbers::pi * (turn - quarters / 2);
  const int quadrant = (static_cast<int>(quarters) + quarter_turns) & 3;
  const double value = (quadrant & 1 ? std::cos(angle) : std::sin(angle)) * (quadrant & 2 ? -1 : 1);
  return value != 0 ? value : std::copysign(0.0, quarter_turns == 0 ? x : 1);
}

// Doubles have more than twice the digits of f32, so rounding their result gives f32's own arithmetic.
double evaluate_real(Op op, double a, double b, double c) {
  switch (op) {
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::cbrt: return std::cbrt(a);
    case Op::exp: return std::exp(a);
    case Op::rough_exp2:
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log10: return std::log10(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::sinpi: return half_turn_sine(a, 0);
    case Op::cospi: return half_turn_sine(a, 1);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::rough_reciprocal: return 1 / a;
    case Op::rough_tanh:
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::erf: return std::erf(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul:
    case Op::summand: return a * b;
    case Op::mul_zero: return a == 0 ? 0 : a * b;
    case Op::div: return a / b;
    case Op::fmod: return std::fmod(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::atan2: return std::atan2(a, b);
    case Op::hypot: return std::hypot(a, b);
    case Op::min: return a < b || std::isnan(a) || (a == b && std::signbit(a)) ? a : b;
    case Op::max: return a > b || std::isnan(a) || (a == b && !std::signbit(a)) ? a : b;
    case Op::fma: return std::fma(a, b, c);
    default: fail("{} takes no floats", info(op).name);
  }
}

Bits evaluate_float(Op op, DType dtype, Bits a, Bits b, Bits c) {
  const Bits sign = Bits{1} << (8 * size_of(dtype) - 1);
  const double x = to_double(dtype, a), y = to_double(dtype, b), z = to_double(dtype, c);
  switch (op) {
    case Op::neg: return a ^ sign;
    case Op::abs: return a & ~sign;
    case Op::copysign: return (a & ~sign) | (b & sign);
    case Op::eq: return x == y;
    case Op::ne: return x != y;
    case Op::lt: return x < y;
    case Op::le: return x <= y;
    default: break;
  }
  if (op == Op::fma && dtype != f64)
    return from_double(dtype, std::fma(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)));
  const double real = evaluate_real(op, x, y, z);
  return from_double(dtype, is_half(dtype) ? static_cast<float>(real) : real);
}

Bits evaluate_integer(Op op, DType dtype, Bits a, Bits b) {
  const unsigned width = 8 * size_of(dtype);
  const bool sign = is_signed(dtype);
  const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  const Bits low = a << (64 - width) >> (64 - width);
  const bool less = sign ? x < y : a < b;
  switch (op) {
    case Op::neg: return 0 - a;
    case Op::abs: return sign && x < 0 ? 0 - a : a;
    case Op::bit_not: return ~a;
    case Op::popcount: return std::popcount(low);
    case Op::clz: return std::countl_zero(low) - (64 - width);
    case Op::reverse_bits: {
      Bits reversed = 0;
      for (unsigned bit = 0; bit < width; ++bit) reversed = reversed << 1 | (low >> bit & 1);
      return reversed;
    }
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::floor_div:
      if (b == 0) return 0;
      return sign ? floor_quotient(x, y) : a / b;
    case Op::mod:
      if (b == 0) return 0;
      return sign ? floor_remainder(x, y) : a % b;
    // A divisor of -1 is handled apart, since dividing the least integer by it overflows.
    case Op::quot:
      if (b == 0) return 0;
      if (!sign) return a / b;
      return y == -1 ? 0 - a : x / y;
    case Op::rem:
      if (b == 0) return 0;
      if (!sign) return a % b;
      return y == -1 ? 0 : x % y;
    case Op::min: return less ? a : b;
    case Op::max: return less ? b : a;
    case Op::mulhi:
      return sign ? static_cast<Bits>(static_cast<__int128_t>(x) * y >> width)
                  : static_cast<Bits>(static_cast<__uint128_t>(a) * b >> width);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shl: return b >= width ? 0 : a << b;
    case Op::shr:
      if (sign) return x >> std::min<Bits>(b, 63);
      return b >= width ? 0 : a >> b;
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return less;
    case Op::le: return less || a == b;
    default: fail("{} takes no integers", info(op).name);
  }
}

}  // namespace

Bits evaluate(Op op, DType operand, DType result, Bits a, Bits b, Bits c) {
  switch (op) {
    case Op::copy:
    case Op::leaf:
    case Op::stop_gradient: return a;
    case Op::select: return a ? b : c;
    case Op::cast: return convert(operand, result, a);
    case Op::bitcast: return normalize(result, a);
    case Op::pack_bf16: return convert(f32, bf16, a) | convert(f32, bf16, b) << 16;
    case Op::pack_f16: return convert(f32, f16, a) | convert(f32, f16, b) << 16;
    default: break;
  }
  return is_float(operand) ? evaluate_float(op, operand, a, b, c)
                           : normalize(result, evaluate_integer(op, operand, a, b));
}

}  // namespace tfc::ir
