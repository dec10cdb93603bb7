// The complex transform of any length. A row that fits in group memory takes Stockham's stages, which the compiler
// makes one kernel. A longer one becomes a matrix, and a length with a large prime factor a convolution.

#include <algorithm>
#include <bit>
#include <numbers>

#include "stdlib/fft/planes.h"
#include "stdlib/support.h"

namespace tfc::lib::fourier {
namespace {

/// The most values in a butterfly, which one thread holds in registers.
constexpr int64_t widest_radix = 16;
/// A prime cannot be split, so its butterfly may be wider, up to this.
constexpr int64_t largest_prime = 31;

/// The radix of each stage, ascending, or nothing if a prime factor is too large. Only the last stage reads with a
/// stride of one, so a wide last one leaves the others long runs of neighbours.
std::optional<std::vector<int64_t>> radices_of(int64_t n) {
  std::vector<int64_t> radices;
  for (int64_t prime : {17, 19, 23, 29, 31})
    for (; n % prime == 0; n /= prime) radices.push_back(prime);
  while (n > 1) {
    int64_t radix = widest_radix;
    while (n % radix != 0) --radix;
    if (radix == 1) return {};
    radices.push_back(radix);
    n /= radix;
  }
  std::ranges::sort(radices);
  return radices;
}

/// Before a stage, x is [done, radix * rest]: transforms of length `done`, of every (radix * rest)th sample from each
/// start. The stage joins them `radix` at a time, into [radix * done, rest].
Planes stage(const Planes& x, int axis, int64_t done, int64_t radix, int64_t rest) {
  const Planes split = x.map([&](const Tensor& part) { return with_axes(part, axis, 1, {done, radix, rest}); });
  std::vector<std::complex<double>> roots;
  for (int64_t r = 1; r < radix && done > 1; ++r)
    for (int64_t k = 0; k < done; ++k) roots.push_back(root_of_unity(r * k, radix * done));
  const Planes twiddles = done > 1 ? constants_like(split.re, axis, roots) : Planes();

  std::vector<Planes> inputs;
  for (int64_t r = 0; r < radix; ++r) {
    Planes input = split.map([&](const Tensor& part) { return sliced(part, axis + 1, slice(r, r + 1)); });
    if (r > 0 && done > 1)
      input = input * twiddles.map([&](const Tensor& part) { return part[slice((r - 1) * done, r * done)]; });
    inputs.push_back(input.map([&](const Tensor& part) { return with_axes(part, axis, 3, {done * rest}); }));
  }
  Tensors outputs;
  for (const Planes& output : butterfly(inputs)) outputs.push_back(output.whole());
  return Planes::of(concat_staged(outputs, {axis}));
}

/// exp(-2 pi i * turns / whole) for integers below `whole`, where a table would be as large as the data.
Planes computed_roots(const Tensor& turns, int64_t whole, DType dtype) {
  // Angles lie around 0, since one near a full turn would lose its low digits.
  const Tensor centered = where(2 * turns > whole, turns - whole, turns);
  const Tensor half_turns = centered.astype(dtype) * (2.0 / static_cast<double>(whole));
  return {cospi(half_turns), -sinpi(half_turns)};
}

/// With unit axes after it, so that it broadcasts along `axis` of `model`.
Tensor along(const Tensor& vector, const Tensor& model, int axis) { return leading(vector, model.rank() - axis); }

/// The "four steps": transforms of a matrix's columns, twiddles, transforms of its rows, and a transposition.
Planes as_matrix(const Planes& x, int axis, int64_t n, const std::vector<int64_t>& radices) {
  int64_t height = 1;
  for (auto radix = radices.rbegin(); height * *radix * height <= n; ++radix) height *= *radix;
  const int64_t width = n / height;
  const Planes matrix = x.map([&](const Tensor& part) { return with_axes(part, axis, 1, {height, width}); });
  const Tensor turns = along(arange(height), matrix.re, axis) * along(arange(width), matrix.re, axis + 1);
  const Planes twiddled = transform(matrix, axis) * computed_roots(turns, n, x.re.dtype());
  return transform(twiddled, axis + 1).map([&](const Tensor& part) {
    return with_axes(swapaxes(part, axis, axis + 1), axis, 2, {n});
  });
}

/// The least length from n on whose only factors are 2 and at most one 3 or 5.
int64_t smooth_length(int64_t n) {
  int64_t best = INT64_MAX;
  for (const int64_t odd : {1, 3, 5})
    best = std::min(best, odd * static_cast<int64_t>(std::bit_ceil<uint64_t>((n + odd - 1) / odd)));
  return best;
}

/// Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2, so the transform is a convolution with a chirp, with a product
/// by a chirp before and after it.
Planes as_convolution(const Planes& x, int axis, int64_t n) {
  const int64_t length = smooth_length(2 * n - 1);
  const auto chirp = [&](const Tensor& j) { return computed_roots(j * j % (2 * n), 2 * n, x.re.dtype()); };
  const auto spread = [&](const Planes& vector) {
    return vector.map([&](const Tensor& part) { return along(part, x.re, axis); });
  };
  const Tensor lag = minimum(arange(length), length - arange(length));
  const Planes filter = chirp(lag).conjugate().map([&](const Tensor& part) { return where(lag < n, part, 0); });
  const Planes response = spread(transform(filter, 0) * (1 / static_cast<double>(length)));
  const Planes own = spread(chirp(arange(n)));

  const Planes padded = (x * own).map([&](const Tensor& part) { return resized(part, axis, length); });
  const Planes convolved = transform((transform(padded, axis) * response).swapped(), axis).swapped();
  return convolved.map([&](const Tensor& part) { return resized(part, axis, n); }) * own;
}

/// The longest row that one kernel takes well. Its stages go back and forth between two copies in group memory. Along
/// any axis but the last, a group takes several neighbouring rows, so each must be shorter.
int64_t longest_row(const Tensor& x, int axis) {
  constexpr int64_t most_bytes = 1 << 20;
  constexpr int64_t neighbouring_rows = 8;
  const int64_t bytes = std::min<int64_t>(target().group_memory * 3 / 4, most_bytes);
  const int64_t elements = bytes / (4 * size_of(x.dtype()));  // Two copies of two planes.
  const bool is_last = axis == x.rank() - 1;
  // `as_matrix` can split any row that is longer than the square of the largest radix.
  return std::max(is_last ? elements : elements / neighbouring_rows, largest_prime * largest_prime);
}

}  // namespace

Planes transform(const Planes& x, int axis) {
  const int64_t n = static_size(x.re, axis);
  const std::optional<std::vector<int64_t>> radices = radices_of(n);
  if (!radices) return as_convolution(x, axis, n);
  if (n > longest_row(x.re, axis)) return as_matrix(x, axis, n, *radices);
  Planes y = x;
  int64_t done = 1;
  for (const int64_t radix : *radices) {
    y = stage(y, axis, done, radix, n / done / radix);
    done *= radix;
  }
  return y;
}

}  // namespace tfc::lib::fourier
