#pragma once

// stdlib/fft has the Fourier transforms. Like all of stdlib, it may use only the public DSL and the rest of stdlib.
// fft.cpp has the public functions, real.cpp turns real transforms into complex ones, transform.cpp cuts those into
// stages, and butterfly.cpp has a stage's arithmetic.

#include <complex>

#include "stdlib/support.h"
#include "tfc/dsl.h"

namespace tfc::lib::fourier {

/// A complex tensor as its real and imaginary parts, so that a product by i or by 1 costs nothing.
struct Planes {
  Tensor re, im;

  static Planes of(const Tensor& z) { return {real(z), imag(z)}; }
  Tensor whole() const { return make_complex(re, im); }
  Planes conjugate() const { return {re, -im}; }
  Planes times_i() const { return {-im, re}; }
  /// i times the conjugate. A transform between two of these runs in the other direction.
  Planes swapped() const { return {im, re}; }
  Planes map(FunctionRef<Tensor(const Tensor&)> f) const { return {f(re), f(im)}; }
};

inline Planes operator+(const Planes& a, const Planes& b) { return {a.re + b.re, a.im + b.im}; }
inline Planes operator-(const Planes& a, const Planes& b) { return {a.re - b.re, a.im - b.im}; }
inline Planes operator*(const Planes& a, double factor) { return {a.re * factor, a.im * factor}; }
inline Planes operator*(const Planes& a, const Planes& b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}
/// a * factor + b
inline Planes multiply_add(const Planes& a, double factor, const Planes& b) {
  return {fma(a.re, factor, b.re), fma(a.im, factor, b.im)};
}

/// exp(-2 pi i * turns / whole), which is exact at each quarter turn.
std::complex<double> root_of_unity(int64_t turns, int64_t whole);

/// Constants that broadcast against `model`, along its axes from `axis` on.
Planes constants_like(const Tensor& model, int axis, const std::vector<std::complex<double>>& values);

/// With these sizes in place of `count` axes from `axis` on.
Tensor with_axes(const Tensor& x, int axis, int count, const Shape& sizes);
/// Cut, or filled with zeros, to a length.
Tensor resized(const Tensor& x, int axis, int64_t length);

/// The forward transform of a few values, which are tensors of one shape.
std::vector<Planes> butterfly(const std::vector<Planes>& x);
/// The forward transform along an axis, without scaling.
Planes transform(const Planes& x, int axis);

/// For the first n / 2 + 1 frequencies of a real signal of length n: whether each is its own conjugate, and so real.
/// The constant term is, and the highest one if n is even. The mask lies along the first of its `rank` axes.
Tensor is_real_frequency(int64_t n, int rank);

/// The first n / 2 + 1 frequencies of a real signal.
Planes transform_real(const Tensor& x, int axis);
/// The backward transform of those frequencies, without scaling: a real signal of length n.
Tensor transform_to_real(const Planes& x, int axis, int64_t n);

}  // namespace tfc::lib::fourier
