// Order statistics: sort each row, and read it at a position that may lie between two elements.

#include <cmath>

#include "stdlib/arrays/axes.h"
#include "stdlib/support.h"
#include "tfc/sort.h"
#include "tfc/statistics.h"

namespace tfc {
namespace {

using namespace lib;

/// The result has the position's axes first, and then those of the rows. An empty row gives 0.
Tensor elements_at(const Tensor& sorted, const Tensor& position) {
  return take(moveaxis(sorted, -1, 0), position.astype(i64), {.mode = "drop"});
}

Tensor between_elements(const Tensor& sorted, const Tensor& position) {
  const Tensor below = widened(elements_at(sorted, floor(position)));
  const Tensor above = widened(elements_at(sorted, ceil(position)));
  const Tensor fraction = leading(fract(position), below.rank()).astype(below.dtype());
  // Every point between a number and an infinity is that infinity, where `lerp` would give NaN.
  const Tensor result = where(isinf(below) | isinf(above), below + above, lerp(below, above, fraction));
  return result.astype(float_type({sorted}));
}

Tensor read_by_method(const char* function, const Tensor& sorted, const Tensor& position, const std::string& method) {
  if (method == "linear") return between_elements(sorted, position);
  if (method == "midpoint") return between_elements(sorted, (floor(position) + ceil(position)) / 2);
  if (method == "lower") return elements_at(sorted, floor(position));
  if (method == "higher") return elements_at(sorted, ceil(position));
  require(method == "nearest", "{}'s method must be linear, midpoint, lower, higher or nearest, but got \"{}\"",
          function, method);
  return elements_at(sorted, round(position));
}

/// `whole` is the q that stands for all of the elements: 1 for a quantile, and 100 for a percentile.
Tensor order_statistic(const char* function, const Operand& x, const Tensor& q, int whole,
                       const QuantileOptions& options) {
  const Key key(function, options.axis, options.keepdims, options.method);
  return fused(key, x.where, {x, q}, [&](const Tensors& in) {
    const std::vector<int> axes = checked_axes(function, in[0], options.axis);
    // An f32 could not tell the positions of a long row apart.
    const Tensor share = in[1].astype(f64) / whole;
    check((share >= 0) & (share <= 1), fmt::format("{} needs q from 0 to {}", function, whole));

    const Tensor sorted = sort(joined_at_end(in[0], axes));
    const Dim count = sorted.size(-1);
    const Tensor last = maximum(count - 1, 0);
    Tensor result = read_by_method(function, sorted, share * last, options.method);
    if (is_float(result.dtype())) {
      const Tensor has_nan = isnan(elements_at(sorted, last));  // NaN sorts last.
      result = where(has_nan | (count == 0), NAN, result);
    } else {
      check(count > 0, fmt::format("{} needs at least one element to give an integer", function));
    }
    if (!options.keepdims) return result;

    Shape kept = followed_by(share.shape(), in[0], 0);
    for (const int axis : axes) kept[share.rank() + axis] = 1;
    return reshape(result, kept);
  });
}

}  // namespace

Tensor quantile(const Operand& x, const Tensor& q, const QuantileOptions& options) {
  return order_statistic("quantile", x, q, 1, options);
}

Tensor percentile(const Operand& x, const Tensor& q, const QuantileOptions& options) {
  return order_statistic("percentile", x, q, 100, options);
}

Tensor median(const Operand& x, const StatisticOptions& options) {
  return order_statistic("median", x, 0.5, 1, {.axis = options.axis, .keepdims = options.keepdims});
}

}  // namespace tfc
