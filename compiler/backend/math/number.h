#pragma once

// Scalars of Kernel IR with operators, so that a function's algorithm reads as its formulas do.

#include <utility>

#include "compiler/ir/builder.h"

namespace tfc::math {

class Number {
 public:
  /// A literal, which takes the dtype of the other operand where it is used.
  Number(double literal) : literal_(literal) {}
  Number(ir::Builder& builder, ir::Value value) : builder_(&builder), value_(value) {}

  ir::Builder& builder() const { return *builder_; }
  ir::Value value() const { return value_; }
  DType dtype() const { return builder_->dtype(value_); }
  /// A constant of this one's dtype.
  Number like(double constant) const { return {*builder_, builder_->real(dtype(), constant)}; }
  Number to(DType dtype) const { return {*builder_, builder_->cast(value_, dtype)}; }

  // For a float: the bits of its significand with the implicit one, called its *digits* here, and its exponent's bias.
  int digits() const { return dtype() == f32 ? 24 : 53; }
  int bias() const { return dtype() == f32 ? 127 : 1023; }
  /// From a float to the signed integer of its bits, or back.
  Number recast() const;

  /// At least one operand is no literal.
  friend Number apply(ir::Op op, std::initializer_list<Number> operands);
  friend Number operator-(Number a);
  friend Number select(Number condition, Number a, Number b);

 private:
  ir::Builder* builder_ = nullptr;
  ir::Value value_ = ir::no_value;
  double literal_ = 0;
};

Number apply(ir::Op op, std::initializer_list<Number> operands);
Number operator-(Number a);

/// A product that is not rounded yet. Written as a term of a sum it becomes a fused multiply-add, and anywhere else a
/// Number. So a function's formulas fix its bits on one processor, whatever code is around it. A processor without that
/// instruction rounds twice, so a product that must be exact needs short factors, from `leading` and `split`.
struct Product {
  Number a, b;

  operator Number() const { return apply(ir::Op::mul, {a, b}); }
};

inline Product operator*(Number a, Number b) { return {a, b}; }
inline Number operator+(Product p, Number c) { return apply(ir::Op::fma, {p.a, p.b, c}); }
inline Number operator+(Number c, Product p) { return p + c; }
inline Number operator+(Product p, Product q) { return p + Number(q); }
inline Number operator-(Product p, Number c) { return p + -c; }
inline Number operator-(Number c, Product p) { return p.a * -p.b + c; }
inline Number operator-(Product p, Product q) { return p - Number(q); }

inline Number operator+(Number a, Number b) { return apply(ir::Op::add, {a, b}); }
inline Number operator-(Number a, Number b) { return apply(ir::Op::sub, {a, b}); }
inline Number operator/(Number a, Number b) { return apply(ir::Op::div, {a, b}); }
inline Number operator&(Number a, Number b) { return apply(ir::Op::bit_and, {a, b}); }
inline Number operator|(Number a, Number b) { return apply(ir::Op::bit_or, {a, b}); }
inline Number operator^(Number a, Number b) { return apply(ir::Op::bit_xor, {a, b}); }
inline Number operator<<(Number a, Number b) { return apply(ir::Op::shl, {a, b}); }
inline Number operator>>(Number a, Number b) { return apply(ir::Op::shr, {a, b}); }
inline Number operator==(Number a, Number b) { return apply(ir::Op::eq, {a, b}); }
inline Number operator!=(Number a, Number b) { return apply(ir::Op::ne, {a, b}); }
inline Number operator<(Number a, Number b) { return apply(ir::Op::lt, {a, b}); }
inline Number operator>(Number a, Number b) { return b < a; }
inline Number abs(Number a) { return apply(ir::Op::abs, {a}); }
inline Number sqrt(Number a) { return apply(ir::Op::sqrt, {a}); }
inline Number min(Number a, Number b) { return apply(ir::Op::min, {a, b}); }
inline Number max(Number a, Number b) { return apply(ir::Op::max, {a, b}); }
inline Number copysign(Number a, Number b) { return apply(ir::Op::copysign, {a, b}); }
inline Number clamp(Number x, double bound) { return min(max(x, -bound), bound); }

/// The whole number nearest to a float, whose magnitude must be below 2^(digits - 2).
struct Nearest {
  Number real;
  Number low_bits;  ///< An integer whose low bits are those of the number plus `offset`.
};
Nearest nearest(Product x, int offset = 0);

/// Dekker's Fast2Sum: a + b as a rounded sum and its error. The sum must be exact, or a the larger in magnitude.
inline std::pair<Number, Number> exact_sum(Number a, Number b) {
  const Number sum = a + b;
  return {sum, b - (sum - a)};
}

/// Keeps the first digits of a float, so that products with it are exact.
Number leading(Number x, int digits);
/// The same for a constant: its first digits, and the rest.
std::pair<double, double> split(long double constant, int digits);

using Series = std::vector<long double>;
/// Coefficient k of a Taylor series is `term(k)`. They are asked for in order.
Series series(FunctionRef<long double(int)> term, int terms = 40);
/// The polynomial of least degree that stays within `tolerance` of the series from `low` to `high`, at x.
Number polynomial(Number x, Series series, double low, double high, double tolerance);
/// The tolerance for a polynomial whose error is multiplied by at most `weight`, relative to a result of `digits`.
double tolerance(int digits, double weight);

}  // namespace tfc::math
