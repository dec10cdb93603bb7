// Norms of vectors and matrices.

#include <cmath>
#include <string>
#include <vector>

#include "stdlib/arrays/axes.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

/// The largest magnitude along the last axis for a positive order, and the smallest for a negative one.
Tensor extreme_for(double ord, const Tensor& magnitudes) {
  return ord > 0 ? reduce(magnitudes, 0, maximum) : reduce(magnitudes, infinity, minimum);
}

Tensor norm_of_rows(const Tensor& rows, double ord) {
  require(!std::isnan(ord), "a norm's order cannot be NaN");
  if (ord == 0) return sum((rows != 0).astype(real_of(rows.dtype())), {.axis = -1});
  if (ord == 1) return sum(abs(rows), {.axis = -1});
  if (std::isinf(ord)) return extreme_for(ord, abs(rows));

  // Scaling makes the dominant term about 1, so that powers neither overflow nor vanish. For squares a power of two
  // near it will do. For a high order it must become exactly 1.
  const Tensor extreme = stop_gradient(extreme_for(ord, ord == 2 ? rough_magnitude(rows) : abs(rows)));
  const Tensor scale = ord == 2 ? scale_for(extreme) : where((extreme > 0) & isfinite(extreme), extreme, 1);
  const Tensor terms =
      ord == 2 ? squared_magnitude(rows * as_column(1 / scale)) : pow(abs(rows) / as_column(scale), ord);
  const Tensor total = sum(terms, {.axis = -1});
  // A root has no derivative at 0, where the norm's is taken to be 0.
  const Tensor is_zero = total == 0;
  const Tensor positive = where(is_zero, 1, total);
  return where(is_zero, ord > 0 ? 0 : infinity, scale * (ord == 2 ? sqrt(positive) : pow(positive, 1 / ord)));
}

std::string order_text(const linalg::Order& ord) {
  const auto* name = std::get_if<std::string>(&ord);
  return name ? fmt::format("\"{}\"", *name) : fmt::format("{}", std::get<double>(ord));
}

Tensor norm_of_matrices(const Tensor& a, const linalg::Order& ord) {
  if (ord == linalg::Order("fro")) return norm_of_rows(joined_at_end(a, {a.rank() - 2, a.rank() - 1}), 2);
  if (ord == linalg::Order("nuc")) return sum(singular_values(a), {.axis = -1});
  const double number = std::holds_alternative<double>(ord) ? std::get<double>(ord) : 0;
  if (std::abs(number) == 1) return extreme_for(number, sum(abs(a), {.axis = -2}));
  if (std::abs(number) == 2) return extreme_for(number, singular_values(a));
  require(std::isinf(number), R"(a matrix norm's order is "fro", "nuc", or 1, 2 or inf with either sign, but got {})",
          order_text(ord));
  return extreme_for(number, sum(abs(a), {.axis = -1}));
}

Tensor with_axes_kept(const Tensor& result, const Tensor& x, const std::vector<int>& axes) {
  Shape shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  return reshape(result, shape);
}

Tensor matrix_norm_over(const char* function, const Operand& x, const Axes& axes, const linalg::Order& ord,
                        bool keepdims) {
  return fused(Key(function, axes, order_text(ord), keepdims), x.where, {x}, [&](const Tensors& in) {
    const Tensor entries = as_matrices(function, in[0]);
    const std::vector<int> sides = checked_axes(function, entries, axes);
    const Tensor result = norm_of_matrices(move_axes(entries, sides, {-2, -1}), ord).astype(real_result_dtype(in));
    return keepdims ? with_axes_kept(result, entries, sides) : result;
  });
}

}  // namespace
}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Tensor vector_norm(const Operand& x, const VectorNormOptions& options) {
  const Key key("linalg.vector_norm", options.axis, options.keepdims, options.ord);
  return fused(key, x.where, {x}, [&](const Tensors& in) {
    const Tensor entries = in[0].astype(accumulator_of(result_dtype(in)));
    const std::vector<int> axes = lib::checked_axes("vector_norm", entries, options.axis);
    const Tensor result = norm_of_rows(lib::joined_at_end(entries, axes), options.ord).astype(real_result_dtype(in));
    return options.keepdims ? with_axes_kept(result, entries, axes) : result;
  });
}

Tensor matrix_norm(const Operand& x, const MatrixNormOptions& options) {
  return matrix_norm_over("matrix_norm", x, {-2, -1}, options.ord, options.keepdims);
}

Tensor norm(const Operand& x, const AnyNormOptions& options) {
  const CallSite at(x.where);
  if (!options.ord && !options.axis.list) return vector_norm(x, {.keepdims = options.keepdims});
  const size_t count = options.axis.list ? options.axis.list->size() : x.rank();
  lib::require(count == 1 || count == 2, "linalg.norm needs one axis or two, but got {} of {}", count, describe(x));
  if (count == 2)
    return matrix_norm_over("linalg.norm", x, options.axis, options.ord.value_or("fro"), options.keepdims);
  const Order ord = options.ord.value_or(2.0);
  lib::require(std::holds_alternative<double>(ord), "a vector norm's order is a number, but got {}", order_text(ord));
  return vector_norm(x, {options.axis, options.keepdims, std::get<double>(ord)});
}

}  // namespace tfc::linalg
