#pragma once

// The functions on f32 and f64. All are right whether or not a product and a sum are fused.

#include <limits>

#include "compiler/backend/math/number.h"

namespace tfc::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// exponentials.cpp
/// e^(x + tail) * 2^scale to about `digits` bits, where the tail is small.
Number exp_of_sum(Number x, Number tail, int scale, int digits);
Number exp(Number x);
Number exp2(Number x);
Number expm1(Number x);
Number sinh(Number x);
Number cosh(Number x);
Number tanh(Number x);
Number erf(Number x);

// logarithms.cpp
Number log(Number x);
Number log2(Number x);
Number log10(Number x);
Number log1p(Number x);
Number asinh(Number x);
Number acosh(Number x);
Number atanh(Number x);
Number cbrt(Number x);
Number pow(Number x, Number y);

// angles.cpp
Number sin(Number x);
Number cos(Number x);
Number tan(Number x);
Number sinpi(Number x);
Number cospi(Number x);
Number asin(Number x);
Number acos(Number x);
Number atan(Number x);
Number atan2(Number y, Number x);
Number hypot(Number x, Number y);

/// 1 / n!
long double inverse_factorial(int n);

}  // namespace tfc::math
