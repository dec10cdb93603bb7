#pragma once

// Counts, running totals and order statistics.

#include <optional>
#include <string>

#include "tfc/views.h"

namespace tfc {

struct StatisticOptions {
  Axes axis{};
  bool keepdims = false;
};
/// As i64. NaN is not zero.
Tensor count_nonzero(const Operand& x, const StatisticOptions& options = {});

struct RunningOptions {
  std::optional<int> axis{};  ///< May be left out for a vector.
  std::optional<DType> dtype{};
  bool include_initial = false;  ///< Starts with the result for no elements, 0 or 1, so the axis grows by one.
};
Tensor cumulative_sum(const Operand& x, const RunningOptions& options = {});
Tensor cumulative_prod(const Operand& x, const RunningOptions& options = {});

struct QuantileOptions {
  Axes axis{};
  bool keepdims = false;
  /// What to give between two elements: "linear", "midpoint", or with x's dtype "lower", "higher" or "nearest".
  std::string method = "linear";
};
/// The value below which the share `q` of the elements lies. The axes of `q` lead the result. A row that is empty or
/// holds a NaN gives NaN.
Tensor quantile(const Operand& x, const Tensor& q, const QuantileOptions& options = {});
/// `quantile` with `q` from 0 to 100.
Tensor percentile(const Operand& x, const Tensor& q, const QuantileOptions& options = {});
/// The middle element, or the mean of the middle two.
Tensor median(const Operand& x, const StatisticOptions& options = {});

}  // namespace tfc
