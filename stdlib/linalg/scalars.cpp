#include "stdlib/linalg/scalars.h"

#include "tfc/dtype_info.h"

namespace tfc::lib::dense {

double epsilon_of(DType dtype) { return finfo(real_of(dtype)).eps; }

double least_exact_square(DType dtype) { return finfo(real_of(dtype)).smallest_normal / epsilon_of(dtype); }

Tensor squared_magnitude(const Tensor& x) {
  return is_complex(x.dtype()) ? real(x) * real(x) + imag(x) * imag(x) : x * x;
}

Tensor rough_magnitude(const Tensor& x) { return is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(x); }

Tensor imaginary_part(const Tensor& x) {
  return is_complex(x.dtype()) ? make_complex(zeros_like(imag(x)), imag(x)) : zeros_like(x);
}

Tensor divide_or_zero(const Tensor& a, const Tensor& b) {
  const Tensor is_zero = b == 0;
  return where(is_zero, 0, a / where(is_zero, 1, b));
}

Tensor scale_for(const Tensor& magnitude) {
  const DType dtype = magnitude.dtype();
  const bool is_wide = dtype == f64;
  const int64_t exponent_bits = is_wide ? 0x7ff0000000000000 : 0x7f800000;
  const Tensor power = bitcast(bitcast(stop_gradient(magnitude), is_wide ? i64 : i32) & exponent_bits, dtype);
  const double least = finfo(dtype).smallest_normal;
  return clip(power, least, 1 / least);
}

Reflection::Reflection(const Tensor& first, const Tensor& rest) {
  const DType dtype = first.dtype();
  const Tensor to_remove = is_complex(dtype) ? rest + imag(first) * imag(first) : rest;
  const Tensor is_identity = to_remove < least_exact_square(dtype);
  const Tensor length = sqrt(real(first) * real(first) + to_remove);
  // The opposite sign keeps `first - beta` from cancelling.
  beta = where(is_identity, real(first), -copysign(length, real(first)));
  tau = where(is_identity, 0, (beta - first) / beta);
  factor = where(is_identity, 0, 1 / (first - beta));
}

}  // namespace tfc::lib::dense
