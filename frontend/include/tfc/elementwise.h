#pragma once

// NumPy's elementwise functions. All of them broadcast and promote. Those such as `sqrt`, `exp` and `sin` turn integers
// into floats.

#include "tfc/tensor.h"

namespace tfc {

Tensor negative(const Operand& x);
Tensor abs(const Operand& x);
Tensor sign(const Operand& x);
Tensor square(const Operand& x);
Tensor reciprocal(const Operand& x);
Tensor floor(const Operand& x);
Tensor ceil(const Operand& x);
Tensor trunc(const Operand& x);
/// Halves go to the even neighbour.
Tensor round(const Operand& x);
/// x - floor(x)
Tensor fract(const Operand& x);

Tensor sqrt(const Operand& x);
Tensor rsqrt(const Operand& x);
Tensor cbrt(const Operand& x);
Tensor exp(const Operand& x);
Tensor exp2(const Operand& x);
Tensor expm1(const Operand& x);
Tensor log(const Operand& x);
Tensor log2(const Operand& x);
Tensor log10(const Operand& x);
Tensor log1p(const Operand& x);
Tensor sin(const Operand& x);
Tensor cos(const Operand& x);
/// sin(pi x) and cos(pi x), which are cheaper and more exact than multiplying first.
Tensor sinpi(const Operand& x);
Tensor cospi(const Operand& x);
Tensor tan(const Operand& x);
Tensor asin(const Operand& x);
Tensor acos(const Operand& x);
Tensor atan(const Operand& x);
Tensor sinh(const Operand& x);
Tensor cosh(const Operand& x);
Tensor tanh(const Operand& x);
Tensor asinh(const Operand& x);
Tensor acosh(const Operand& x);
Tensor atanh(const Operand& x);
Tensor erf(const Operand& x);
Tensor sigmoid(const Operand& x);

Tensor isnan(const Operand& x);
Tensor isinf(const Operand& x);
Tensor isfinite(const Operand& x);
Tensor signbit(const Operand& x);
Tensor logical_not(const Operand& x);
Tensor bitwise_invert(const Operand& x);
Tensor popcount(const Operand& x);
Tensor clz(const Operand& x);
Tensor reverse_bits(const Operand& x);
/// The same bits as another dtype of the same size.
Tensor bitcast(const Operand& x, DType dtype);

Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
/// True division, also of integers.
Tensor divide(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);
/// Integer division that rounds up.
Tensor ceil_divide(const Operand& a, const Operand& b);
/// Has the sign of `b`, where `fmod` has that of `a`.
Tensor remainder(const Operand& a, const Operand& b);
Tensor fmod(const Operand& a, const Operand& b);
Tensor pow(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor atan2(const Operand& a, const Operand& b);
Tensor hypot(const Operand& a, const Operand& b);
Tensor copysign(const Operand& a, const Operand& b);
Tensor nextafter(const Operand& a, const Operand& b);
Tensor logaddexp(const Operand& a, const Operand& b);
/// The upper half of the double-width product.
Tensor mulhi(const Operand& a, const Operand& b);

Tensor equal(const Operand& a, const Operand& b);
Tensor not_equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor less_equal(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor greater_equal(const Operand& a, const Operand& b);
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

/// A read that is out of range is an error only where its side is selected.
Tensor where(const Operand& condition, const Operand& a, const Operand& b);
/// Either bound may be `none`.
Tensor clip(const Operand& x, const Tensor& low, const Tensor& high);
/// a * b + c, rounded once.
Tensor fma(const Operand& a, const Operand& b, const Operand& c);
/// `a` at t = 0 and `b` at t = 1.
Tensor lerp(const Operand& a, const Operand& b, const Operand& t);
Tensor smoothstep(const Operand& low, const Operand& high, const Operand& x);

inline Tensor operator-(const Operand& x) { return negative(x); }
inline Tensor operator~(const Operand& x) { return bitwise_invert(x); }
inline Tensor operator!(const Operand& x) { return logical_not(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
/// Like `where`, these check a read on their right only where the left leaves the result open.
inline Tensor operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline Tensor operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }

inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) / b; }
inline Tensor& operator&=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) & b; }
inline Tensor& operator|=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) | b; }
inline Tensor& operator^=(Tensor& a, const Operand& b) { return a = Operand(a, b.where) ^ b; }

/// The dtype that an elementwise op on all of these has, with plain numbers settled to the default float, i64 or bool.
DType result_type(const Tensors& operands, Location where = Location::current());

}  // namespace tfc
