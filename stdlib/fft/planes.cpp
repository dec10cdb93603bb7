#include "stdlib/fft/planes.h"

#include <cmath>
#include <numbers>

namespace tfc::lib::fourier {

std::complex<double> root_of_unity(int64_t turns, int64_t whole) {
  const int64_t within = turns % whole, quarters = 4 * within / whole;
  const long double angle = std::numbers::pi_v<long double> * (4 * within - quarters * whole) / (2 * whole);
  std::complex<double> root(static_cast<double>(std::cos(angle)), static_cast<double>(-std::sin(angle)));
  for (int64_t i = 0; i < quarters; ++i) root = {root.imag(), -root.real()};
  return root;
}

Planes constants_like(const Tensor& model, int axis, const std::vector<std::complex<double>>& values) {
  std::vector<int64_t> shape(model.rank() - axis, 1);
  shape[0] = std::ssize(values);
  if (model.dtype() == f64) return Planes::of(array(values, shape));
  return Planes::of(array(std::vector<std::complex<float>>(values.begin(), values.end()), shape));
}

Tensor with_axes(const Tensor& x, int axis, int count, const Shape& sizes) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(shape.begin() + axis, sizes.begin(), sizes.end());
  return reshape(x, shape);
}

Tensor resized(const Tensor& x, int axis, int64_t length) {
  const int64_t own = static_size(x, axis);
  if (own >= length) return own == length ? x : sliced(x, axis, slice(0, length));
  std::vector<std::pair<Dim, Dim>> widths(x.rank(), {0, 0});
  widths[axis].second = length - own;
  return pad(x, widths);
}

}  // namespace tfc::lib::fourier
