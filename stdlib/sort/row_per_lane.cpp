// Sorts short rows on a CPU. Each lane of a vector takes a row, and all go through one sorting network in step. So a
// comparison is a vector minimum and maximum, and no branch depends on the keys.

#include "stdlib/sort/short_rows.h"

namespace tfc::lib {

// The network takes as long for one row as for a whole vector of rows. So the fewer the rows, the shorter they must be.
Tensor suit_row_per_lane(const Rows& rows) {
  constexpr int longest_lone_row = 256;
  return rows.length <= clip(longest_lone_row * rows.count, longest_lone_row, longest_short_row);
}

Tensor row_per_lane_sort(const Tensor& keys, const Rows& rows, const WordFormat& format) {
  const int lanes = target().subgroup_size;
  const Variable sorted = variable(empty(keys.shape(), format.decoded_type()));

  const auto body = [&](const Thread& t) {
    const Buffers tile = format.group_buffers({longest_short_row * lanes});
    const auto slot = [&](const Tensor& position) { return position * lanes + t.lane; };
    const Tensor row = t.group * lanes + t.lane;
    const Tensor is_real = row < rows.count;
    const Tensor row_start = row * rows.length;
    const auto key_at = [&](const Tensor& position, const Tensor& needed) {
      return masked_gather(keys, row_start + position, is_real & needed);
    };

    for_(rows.length, [&](const Tensor& i) { set_entry(tile, slot(i), format.encode(key_at(i, true), i)); });

    const auto as_loop = [](const Tensor& count, FunctionRef<void(const Tensor&)> step) { for_(count, step); };
    merge_exchange(rows.length, as_loop, [&](const Tensor& low, const Tensor& high) {
      const Word a = entry(tile, slot(low));
      const Word b = entry(tile, slot(high));
      set_entry(tile, slot(low), earlier(a, b));
      set_entry(tile, slot(high), later(a, b));
    });

    for_(rows.length, [&](const Tensor& i) {
      const Tensor decoded = format.decode(entry(tile, slot(i)), key_at);
      if_(is_real, [&] { sorted[row_start + i] = decoded; });
    });
  };
  kernel(ceil_divide(rows.count, lanes), lanes, body, {.name = "row_per_lane_sort", .unchecked = true});
  return sorted.value();
}

}  // namespace tfc::lib
