#include "stdlib/support.h"
#include "stdlib/training/optimizer.h"
#include "tfc/sort.h"

namespace tfc::lib {

RowGradient with_rows_combined(const RowGradient& gradient, const Dim& table_length) {
  const Dim count = gradient.rows.size(0);
  const Tensor places = arange(count);
  // A radix sort's time follows the bits of its keys.
  const auto sorted_as = [&](DType key) { return radix_sort(gradient.rows.astype(key), places).second; };
  const Tensor order = cond(table_length <= UINT32_MAX, [&] { return sorted_as(u32); }, [&] { return sorted_as(i64); });
  const Tensor sorted = take(gradient.rows, order, {.mode = "drop"});
  const Tensor starts_run = places == 0 || sorted != roll(sorted, 1);
  const Tensor offsets = scatter(full({count + 1}, count, i64), cumsum(starts_run) - 1, places,
                                 {.mode = "drop", .mask = starts_run, .unique = true});
  const Tensor firsts = take(offsets, places, {.mode = "drop"});
  const Tensor sums = reduce(take(gradient.values, order, {.mode = "drop"}), 0, add, {.axis = 0, .offsets = offsets});
  return {where(firsts < count, take(sorted, firsts, {.mode = "drop"}), table_length), sums};
}

}  // namespace tfc::lib
