// Counts and running totals.

#include "stdlib/arrays/axes.h"
#include "stdlib/support.h"
#include "tfc/statistics.h"

namespace tfc {
namespace {

using namespace lib;

using Accumulate = Tensor (*)(const Operand&, const CumulativeOptions&);

Tensor running_total(const char* function, const Operand& x, const RunningOptions& options, Accumulate accumulate,
                     int initial) {
  const Key key(function, options.axis, options.dtype, options.include_initial);
  return fused(key, x.where, {x}, [&](const Tensors& in) {
    require(options.axis || in[0].rank() <= 1, "{} needs an axis for {}", function, describe(in[0]));
    const Tensor rows = leading(in[0], 1);
    const int axis = checked_axis(function, rows, options.axis.value_or(0));
    Tensor totals = accumulate(rows, {.axis = axis, .dtype = options.dtype});
    if (!options.include_initial) return totals;

    std::vector<std::pair<Dim, Dim>> widths(rows.rank(), {0, 0});
    widths[axis].first = 1;
    return pad(totals, widths, {.value = initial});
  });
}

}  // namespace

Tensor count_nonzero(const Operand& x, const StatisticOptions& options) {
  return fused(Key("count_nonzero", options.axis, options.keepdims), x.where, {x}, [&](const Tensors& in) {
    const std::vector<int> axes = checked_axes("count_nonzero", in[0], options.axis);
    return sum(in[0].astype(bool_), {.axis = axes, .keepdims = options.keepdims});
  });
}

Tensor cumulative_sum(const Operand& x, const RunningOptions& options) {
  return running_total("cumulative_sum", x, options, cumsum, 0);
}

Tensor cumulative_prod(const Operand& x, const RunningOptions& options) {
  return running_total("cumulative_prod", x, options, cumprod, 1);
}

}  // namespace tfc
