#include "tfc/statistics.h"

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/creation.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Operand&, const StatisticOptions&)>
Tensor statistic(const Tensor& x, const Axes& axis, bool keepdims) {
  return F(x, {axis, keepdims});
}

template <Tensor (*F)(const Operand&, const RunningOptions&)>
Tensor running(const Tensor& x, std::optional<int> axis, std::optional<DType> dtype, bool include_initial) {
  return F(x, {axis, dtype, include_initial});
}

template <Tensor (*F)(const Operand&, const Tensor&, const QuantileOptions&)>
Tensor quantile_of(const Tensor& x, const Value& q, const Axes& axis, const std::string& method, bool keepdims) {
  // As an f32, the 0.7 of a list would fall just short of element 7 of 11.
  const Tensor shares = q.is_sequence() ? array(literal_of(q), f64) : q.tensor();
  return F(x, shares, {axis, keepdims, method});
}

/// The axes of q would come before the rows, so it must have none.
Value jagged_quantile(const Builtin& dense, Values arguments) {
  if (arguments[1].tensor().rank() > 0) fail("{} of a jagged tensor needs one number for q", dense.name());
  return along_later_axes(dense, std::move(arguments));
}

Tensor count_nonzero_in_rows(const Jagged& x, const Axes& axis, bool keepdims) {
  return sum(x.astype(bool_).astype(i64), {axis, keepdims});
}

const Binding statistics_functions[] = {
    {"count_nonzero(x, axis=None, *, keepdims=False)", "How many elements are not zero, over these axes or all.",
     statistic<count_nonzero>, along_any_axes<count_nonzero_in_rows>},
    {"cumulative_sum(x, axis=None, *, dtype=None, include_initial=False)",
     "Running sums, which may start with 0. Only a vector needs no axis.", running<cumulative_sum>, along_later_axes},
    {"cumulative_prod(x, axis=None, *, dtype=None, include_initial=False)",
     "Running products, which may start with 1. Only a vector needs no axis.", running<cumulative_prod>,
     along_later_axes},
    {"median(x, axis=None, *, keepdims=False)", "The middle element, or the mean of the middle two.", statistic<median>,
     along_later_axes},
    {"quantile(x, q: TensorLike, axis=None, *, method=\"linear\", keepdims=False)",
     "The value below which the share q of the elements lies. Other methods: lower, higher, nearest, midpoint.",
     quantile_of<quantile>, jagged_quantile},
    {"percentile(x, q: TensorLike, axis=None, *, method=\"linear\", keepdims=False)", "quantile, with q from 0 to 100.",
     quantile_of<percentile>, jagged_quantile},
};

}  // namespace

void add_statistics(Library& library) { library.add("statistics", statistics_functions); }

}  // namespace tfc::script
