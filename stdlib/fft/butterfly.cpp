// Transforms of a few values, written out as arithmetic.

#include "stdlib/fft/planes.h"

namespace tfc::lib::fourier {
namespace {

using Values = std::vector<Planes>;

/// x * root_of_unity(turns, whole), with no product at a quarter turn.
Planes rotated(Planes x, int64_t turns, int64_t whole) {
  const std::complex<double> root = root_of_unity(turns, whole);
  if (4 * turns % whole != 0) return multiply_add(x, root.real(), {x.im * -root.imag(), x.re * root.imag()});
  if (root.imag() == 0) return root.real() > 0 ? x : x * -1.0;
  return root.imag() > 0 ? x.times_i() : Planes{x.im, -x.re};
}

/// Values at equal distances from both ends meet the same cosines and opposite sines, which halves the products.
Values of_odd_prime(const Values& x) {
  const int64_t n = std::ssize(x);
  Values y(n, x[0]), sums, differences;
  for (int64_t j = 1; 2 * j < n; ++j) {
    sums.push_back(x[j] + x[n - j]);
    differences.push_back(x[j] - x[n - j]);
    y[0] = y[0] + sums.back();
  }
  for (int64_t k = 1; 2 * k < n; ++k) {
    Planes even = x[0];
    Planes odd = differences[0] * root_of_unity(k, n).imag();
    for (int64_t j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = root_of_unity(j * k, n);
      even = multiply_add(sums[j - 1], root.real(), even);
      if (j > 1) odd = multiply_add(differences[j - 1], root.imag(), odd);
    }
    y[k] = {even.re - odd.im, even.im + odd.re};
    y[n - k] = {even.re + odd.im, even.im - odd.re};
  }
  return y;
}

Values of_four(const Values& x) {
  const Planes even_sum = x[0] + x[2];
  const Planes even_gap = x[0] - x[2];
  const Planes odd_sum = x[1] + x[3];
  const Planes odd_gap = x[1] - x[3];
  return {even_sum + odd_sum,
          {even_gap.re + odd_gap.im, even_gap.im - odd_gap.re},
          even_sum - odd_sum,
          {even_gap.re - odd_gap.im, even_gap.im + odd_gap.re}};
}

}  // namespace

Values butterfly(const Values& x) {
  const int64_t n = std::ssize(x);
  if (n == 1) return x;
  if (n == 2) return {x[0] + x[1], x[0] - x[1]};
  if (n == 4) return of_four(x);
  int64_t outer = n % 4 == 0 ? 4 : 2;
  while (n % outer != 0) ++outer;
  if (outer == n) return of_odd_prime(x);

  // Cooley and Tukey: the transforms of every `outer`th value, and then transforms across those.
  const int64_t inner = n / outer;
  std::vector<Values> across(inner);
  for (int64_t r = 0; r < outer; ++r) {
    Values strided;
    for (int64_t j = 0; j < inner; ++j) strided.push_back(x[r + outer * j]);
    const Values transformed = butterfly(strided);
    for (int64_t k = 0; k < inner; ++k) across[k].push_back(rotated(transformed[k], r * k, n));
  }
  Values y(n);
  for (int64_t k = 0; k < inner; ++k) {
    const Values transformed = butterfly(across[k]);
    for (int64_t s = 0; s < outer; ++s) y[k + inner * s] = transformed[s];
  }
  return y;
}

}  // namespace tfc::lib::fourier
