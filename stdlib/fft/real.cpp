// A real signal of even length is transformed as a complex one of half that length, whose parts are its even and odd
// samples. With z for that one's transform and m for its length, frequency k needs z[k] and the conjugate of z[m - k].

#include "stdlib/fft/planes.h"

namespace tfc::lib::fourier {
namespace {

/// -i exp(-2 pi i k / n), times `scale`, for k below `count`.
Planes odd_twiddles(const Tensor& model, int axis, int64_t n, int64_t count, double scale) {
  std::vector<std::complex<double>> roots;
  for (int64_t k = 0; k < count; ++k) roots.push_back(root_of_unity(4 * k + n, 4 * n) * scale);
  return constants_like(model, axis, roots);
}

Planes mirrored(const Planes& x, int axis) {
  return x.map([&](const Tensor& part) { return flip(part, {axis}); }).conjugate();
}

Planes cut(const Planes& x, int axis, const Slice& range) {
  return x.map([&](const Tensor& part) { return sliced(part, axis, range); });
}

}  // namespace

Tensor is_real_frequency(int64_t n, int rank) {
  const Tensor k = leading(arange(n / 2 + 1), rank);
  return (k == 0) | (2 * k == n);
}

Planes transform_real(const Tensor& x, int axis) {
  const int64_t n = static_size(x, axis), half = n / 2;
  if (n % 2 != 0) return cut(transform({x, zeros_like(x)}, axis), axis, slice(0, half + 1));
  const Planes paired = transform({sliced(x, axis, slice(0, n, 2)), sliced(x, axis, slice(1, n, 2))}, axis);
  const Planes z =
      paired.map([&](const Tensor& part) { return concat({part, sliced(part, axis, slice(0, 1))}, {axis}); });
  const Planes other = mirrored(z, axis);
  return multiply_add(z + other, 0.5, (z - other) * odd_twiddles(x, axis, n, half + 1, 0.5));
}

Tensor transform_to_real(const Planes& given, int axis, int64_t n) {
  const int64_t half = n / 2;
  const Planes x{given.re, where(is_real_frequency(n, given.re.rank() - axis), 0, given.im)};
  if (n % 2 != 0) {
    const Planes rest = mirrored(cut(x, axis, slice(1, half + 1)), axis);
    const Planes whole = n == 1 ? x : Planes{concat({x.re, rest.re}, {axis}), concat({x.im, rest.im}, {axis})};
    return transform(whole.swapped(), axis).im;
  }
  const Planes own = cut(x, axis, slice(0, half));
  const Planes other = cut(mirrored(x, axis), axis, slice(0, half));
  const Planes z = (own + other) + (own - other) * odd_twiddles(x.re, axis, n, half, 1).conjugate();
  const Planes paired = transform(z.swapped(), axis).swapped();
  return with_axes(stack({paired.re, paired.im}, {axis + 1}), axis, 2, {n});
}

}  // namespace tfc::lib::fourier
