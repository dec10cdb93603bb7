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
  const Tensor values = widened(take(gradient.values, order, {.mode = "drop"}));
  const Tensor is_row = sorted < table_length;
  const Tensor repeats = is_row && places > 0 && sorted == roll(sorted, 1);

  // Most rows of a large table come once. So only the repeats are scattered, into a slot for each row that has any, and
  // those sums are then added to the rows' first entries.
  const Tensor has_repeats = !repeats && roll(repeats, -1);
  const Tensor slots = cumsum(has_repeats) - 1;
  Shape shape = values.shape();
  shape[0] = ceil_divide(count, 2);
  const Tensor sums =
      scatter(zeros(shape, values.dtype()), slots, values, {.op = "add", .mode = "drop", .mask = repeats});
  return {where(repeats, table_length, sorted),
          values + take(sums, where(has_repeats, slots, count), {.mode = "drop"})};
}

}  // namespace tfc::lib
