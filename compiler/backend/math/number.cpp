#include "compiler/backend/math/number.h"

#include <algorithm>
#include <cmath>

namespace tfc::math {

Number Number::recast() const {
  const bool is_long = size_of(dtype()) == 8;
  const DType integer = is_long ? i64 : i32, real = is_long ? f64 : f32;
  const DType other = is_float(dtype()) ? integer : real;
  return {*builder_, builder_->bitcast(value_, other)};
}

Number apply(ir::Op op, std::initializer_list<Number> operands) {
  const Number& typed = *std::ranges::find_if(operands, [](const Number& x) { return x.builder_ != nullptr; });
  ir::Values values;
  for (const Number& x : operands) values.push_back(x.builder_ ? x.value_ : typed.like(x.literal_).value_);
  return {typed.builder(), typed.builder().apply(op, std::move(values))};
}

Number operator-(Number a) { return a.builder_ ? apply(ir::Op::neg, {a}) : -a.literal_; }

Number select(Number condition, Number a, Number b) {
  if (!a.builder_) a = b.like(a.literal_);
  if (!b.builder_) b = a.like(b.literal_);
  return {a.builder(), a.builder().select(condition.value_, a.value_, b.value_)};
}

Nearest nearest(Product x, int offset) {
  // Floats as large as the shifter are all whole, so adding it rounds x, and leaves that number in the sum's low bits.
  const double shifter = std::ldexp(1.5, x.a.digits() - 1) + offset;
  const Number sum = x + shifter;
  return {sum - shifter, sum.recast()};
}

Number leading(Number x, int digits) { return (x.recast() & -std::ldexp(1.0, x.digits() - digits)).recast(); }

std::pair<double, double> split(long double constant, int digits) {
  const int scale = digits - 1 - std::ilogb(constant);
  const long double first = std::ldexp(std::trunc(std::ldexp(constant, scale)), -scale);
  return {first, constant - first};
}

Series series(FunctionRef<long double(int)> term, int terms) {
  Series coefficients(terms);
  for (int k = 0; k < terms; ++k) coefficients[k] = term(k);
  return coefficients;
}

// Chebyshev economisation. Of all polynomials that start with x^n, Chebyshev's is the smallest on the interval, so
// subtracting a multiple of it is the cheapest way to be rid of a series' last term.
Number polynomial(Number x, Series series, double low, double high, double tolerance) {
  const long double middle = (low + high) / 2, quarter = (high - low) / 4;
  std::vector<Series> chebyshev{{2}, {-middle, 1}};
  for (size_t n = 2; n < series.size(); ++n) {
    Series next(n + 1);
    for (size_t k = 0; k < n; ++k) {
      next[k + 1] = chebyshev[n - 1][k];
      next[k] -= middle * chebyshev[n - 1][k] + (k + 1 < n ? quarter * quarter * chebyshev[n - 2][k] : 0);
    }
    chebyshev.push_back(std::move(next));
  }
  for (size_t n = series.size() - 1; n > 1; --n) {
    tolerance -= static_cast<double>(std::abs(series[n])) * 2 * std::pow((high - low) / 4, n);
    if (tolerance < 0) break;
    for (size_t k = 0; k < n; ++k) series[k] -= series[n] * chebyshev[n][k];
    series.pop_back();
  }

  Number sum = static_cast<double>(series.back());
  for (size_t k = series.size() - 1; k-- > 0;) sum = sum * x + static_cast<double>(series[k]);
  return sum;
}

double tolerance(int digits, double weight) { return std::ldexp(1.0, -digits - 1) / weight; }

}  // namespace tfc::math
