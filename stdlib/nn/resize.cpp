// Each axis is resampled in its turn, the last one first: its gathers cost the most, so they get the fewest rows when a
// picture grows.

#include <cmath>

#include "stdlib/support.h"
#include "tfc/nn.h"

namespace tfc {
namespace {

using namespace lib;

constexpr double largest_scale_factor = 1 << 20;

/// What becomes of one axis.
struct Resampling {
  int axis;
  Dim from;
  Dim to;
  std::optional<double> scale_factor;

  /// The distance in the input between neighbours in the output. A scale factor holds even if `to` was rounded down.
  Tensor step(DType dtype) const {
    if (scale_factor) return full({}, 1 / *scale_factor, dtype);
    return from.astype(dtype) / to.astype(dtype);
  }
};

/// floor(size * factor)
Dim scaled_size(const Dim& size, double factor) {
  // For factors such as 2 and 0.75 this is arithmetic on sizes, which the compiler sees through.
  for (int denominator = 1; denominator <= 1024; denominator *= 2) {
    const double numerator = factor * denominator;
    if (numerator == std::floor(numerator)) return floor_divide(size * static_cast<int64_t>(numerator), denominator);
  }
  return as_size((size.astype(f64) * factor).astype(i64));
}

Tensor nearest_along(const Tensor& x, const Resampling& along) {
  // The gradient of a repeat is a sum, where that of a gather is a scatter.
  if (along.scale_factor && *along.scale_factor == std::floor(*along.scale_factor))
    return repeat(x, static_cast<int64_t>(*along.scale_factor), {.axis = along.axis});
  // PyTorch rounds this product to f32, so exact integers would now and then pick another pixel than it does.
  const Tensor source = arange(along.to, f32) * along.step(f32);
  return take(x, source.astype(i64), {.axis = along.axis, .mode = "clamp"});
}

/// Where the centre of each output pixel lies, in units of input pixels from the centre of the first.
Tensor source_positions(const Resampling& along, bool align_corners, DType dtype) {
  const Tensor pixel = arange(along.to, dtype);
  if (!align_corners) return maximum((pixel + 0.5) * along.step(dtype) - 0.5, 0);
  const Tensor step = (along.from - 1).astype(dtype) / maximum(along.to - 1, 1).astype(dtype);
  return pixel * step;
}

Tensor linear_along(const Tensor& x, const Resampling& along, bool align_corners) {
  Shape along_the_axis(x.rank(), 1);
  along_the_axis[along.axis] = along.to;
  const Tensor source = reshape(source_positions(along, align_corners, x.dtype()), along_the_axis);
  const Tensor before = floor(source);
  const Tensor fraction = source - before;
  // With `take`, the result would be stored with this axis first, and the next axis would read it with a long stride.
  const TakeOptions within_edges{.axis = along.axis, .mode = "clamp"};
  const Tensor first = take_along_axis(x, before.astype(i64), within_edges);
  const Tensor second = take_along_axis(x, before.astype(i64) + 1, within_edges);
  return (1 - fraction) * first + fraction * second;
}

void check_resize_options(const Tensor& x, const ResizeOptions& options) {
  const bool is_bilinear = options.mode == "bilinear";
  require(is_bilinear || options.mode == "nearest", R"(resize needs the mode "nearest" or "bilinear", but got "{}")",
          options.mode);
  require(is_bilinear || !options.align_corners, R"(resize takes align_corners only with the mode "bilinear")");
  require(!is_bilinear || x.rank() == 4, "a bilinear resize needs [batch, channels, height, width], but got {}",
          describe(x));
  require(x.rank() >= 3, "resize needs [batch, channels, ...] with an axis to resize, but got {}", describe(x));
  require(options.size.empty() != options.scale_factor.empty(), "resize needs a size or a scale_factor, but not both");
  const size_t given = options.size.size() + options.scale_factor.size();
  require(given == 1 || given == x.rank() - 2, "resize got {} {} for the {} axes after the channels of {}", given,
          options.size.empty() ? "scale factors" : "sizes", x.rank() - 2, describe(x));
  for (const double factor : options.scale_factor)
    require(factor > 0 && factor <= largest_scale_factor,
            "resize needs a scale_factor above 0 and up to {}, but got {}", largest_scale_factor, factor);
}

/// One of the lists is empty. The other has an entry for each axis after the channels, or one for all.
Resampling resampling_of(const Tensor& x, int axis, const Shape& sizes, const std::vector<double>& scale_factors) {
  const size_t entry = sizes.size() + scale_factors.size() == 1 ? 0 : axis - 2;
  const Dim from = x.size(axis);
  if (sizes.empty()) return {axis, from, scaled_size(from, scale_factors[entry]), scale_factors[entry]};
  return {axis, from, as_size(sizes[entry]), std::nullopt};
}

}  // namespace

Tensor resize(const Operand& x, const ResizeOptions& options) {
  const Key key("resize", options.scale_factor, options.mode, options.align_corners);
  return fused(key, x.where, with_sizes({x}, options.size), [&](const Tensors& in) {
    check_resize_options(in[0], options);
    const bool is_bilinear = options.mode == "bilinear";
    const DType dtype = is_bilinear ? float_type({in[0]}) : in[0].dtype();
    // Halves are widened for "nearest" too, since its gradient adds them up.
    Tensor y = is_float(dtype) ? widened(in[0]) : in[0];
    for (int axis = y.rank() - 1; axis >= 2; --axis) {
      const Resampling along = resampling_of(in[0], axis, sizes_after(in, 1), options.scale_factor);
      check(minimum(along.from, along.to) > 0, "resize needs sizes above 0, but an axis goes from {} to {}",
            {along.from, along.to});
      y = is_bilinear ? linear_along(y, along, options.align_corners) : nearest_along(y, along);
    }
    return y.astype(dtype);
  });
}

}  // namespace tfc
