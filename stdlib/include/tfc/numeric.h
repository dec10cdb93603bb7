#pragma once

// NumPy's functions of numbers, made from those of elementwise.h.

#include "tfc/complex.h"
#include "tfc/elementwise.h"

namespace tfc {

// Other names for the same functions.
inline Tensor power(const Operand& a, const Operand& b) { return pow(a, b); }
inline Tensor mod(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor arcsin(const Operand& x) { return asin(x); }
inline Tensor arccos(const Operand& x) { return acos(x); }
inline Tensor arctan(const Operand& x) { return atan(x); }
inline Tensor arctan2(const Operand& a, const Operand& b) { return atan2(a, b); }
inline Tensor arcsinh(const Operand& x) { return asinh(x); }
inline Tensor arccosh(const Operand& x) { return acosh(x); }
inline Tensor arctanh(const Operand& x) { return atanh(x); }

/// x itself.
Tensor positive(const Operand& x);

/// From radians, and to them.
Tensor degrees(const Operand& x);
Tensor radians(const Operand& x);

struct NanToNumOptions {
  Scalar nan = 0;
  Scalar posinf{};  ///< Left out, the dtype's largest finite number.
  Scalar neginf{};  ///< Left out, its lowest.
};
/// Replaces NaN and the infinities.
Tensor nan_to_num(const Operand& x, const NanToNumOptions& options = {});

struct CloseOptions {
  Scalar rtol = 1e-5;
  Scalar atol = 1e-8;
  bool equal_nan = false;
};
/// Where `|a - b| <= atol + rtol * |b|`. An infinity is close only to itself.
Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options = {});
/// Whether that holds everywhere, as a scalar.
Tensor allclose(const Operand& a, const Operand& b, const CloseOptions& options = {});

struct ArrayEqualOptions {
  bool equal_nan = false;
};
/// Whether the shapes and all elements are equal, as a scalar. Nothing broadcasts.
Tensor array_equal(const Operand& a, const Operand& b, ArrayEqualOptions options = {});

struct InterpOptions {
  Scalar left{};   ///< The result below the first point. Left out, that point's value.
  Scalar right{};  ///< The same above the last.
};
/// At each x, the function that runs straight between the points `(xp[i], fp[i])`. `xp` must ascend.
Tensor interp(const Operand& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options = {});

}  // namespace tfc
