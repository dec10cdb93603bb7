#pragma once

// Arithmetic on entries, real or complex, that the algorithms of all size classes share.

#include "tfc/dsl.h"

namespace tfc::lib::dense {

/// Of the dtype, or of its parts if it is complex.
double epsilon_of(DType dtype);
/// A sum of squares below this may have lost bits to underflow.
double least_exact_square(DType dtype);

Tensor squared_magnitude(const Tensor& x);
/// Within a factor of two of the magnitude, without a root: enough to choose a pivot or a scale by.
Tensor rough_magnitude(const Tensor& x);
/// `i * imag(x)`, in x's dtype.
Tensor imaginary_part(const Tensor& x);
/// a / b, or 0 where b is 0. Its derivatives are finite there too.
Tensor divide_or_zero(const Tensor& a, const Tensor& b);

/// The power of two at or below a magnitude, clamped so that its reciprocal is a normal number too. Dividing a matrix
/// by the scale of its largest entry is exact, and lets entries be squared without overflow.
Tensor scale_for(const Tensor& magnitude);

/// The Householder reflection `H = I - tau v v^H` that makes `H^H x` zero but for a real first entry, `beta`. The first
/// entry of v is 1, and the others are those of x times `factor`. Signs are chosen as in LAPACK.
struct Reflection {
  /// From x's first entry, and the sum of squares of the others. The matrix must be scaled, since entries whose squares
  /// underflow are dropped.
  Reflection(const Tensor& first, const Tensor& rest);

  Tensor beta;
  Tensor tau;
  Tensor factor;
};

}  // namespace tfc::lib::dense
