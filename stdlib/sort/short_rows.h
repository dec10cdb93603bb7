#pragma once

// Sorts for rows that fit in a GPU's group or a CPU's cache, and so are read and written once. They sort the keys'
// words, and give what those decode to.

#include "stdlib/sort/words.h"

namespace tfc::lib {

/// Rows up to this length fit, whatever the format of their words. One of the compiler's length classes ends here too,
/// so a branch on this length is decided when compiling, and only one algorithm is compiled.
inline constexpr int longest_short_row = 4096;

/// For a GPU, and rows that `suit_group_merge`.
Tensor group_merge_sort(const Tensor& keys, const Rows& rows, const WordFormat& format);
Tensor suit_group_merge(const Rows& rows, const WordFormat& format);

/// For a CPU, and rows that `suit_row_per_lane`.
Tensor row_per_lane_sort(const Tensor& keys, const Rows& rows, const WordFormat& format);
Tensor suit_row_per_lane(const Rows& rows);

/// Runs `body(i)` for each i below `count`: as a loop of the program, or unrolled while tracing.
using Repeat = FunctionRef<void(const Tensor& count, FunctionRef<void(const Tensor&)> body)>;
/// Puts the earlier word in slot `low`, and the later one in slot `high`.
using Comparator = FunctionRef<void(const Tensor& low, const Tensor& high)>;

/// Batcher's sorting network for any length (Knuth, The Art of Computer Programming, algorithm 5.2.2M).
inline void merge_exchange(const Tensor& length, Repeat repeat, Comparator compare) {
  const Tensor stages = bit_length(maximum(length, 1) - 1);
  repeat(stages, [&](const Tensor& stage) {
    const Tensor bit = 1 << (stages - 1 - stage);
    repeat(stage + 1, [&](const Tensor& pass) {
      // The low slots are those that lack the stage's bit in its first pass, and those that have it in the others.
      const Tensor first = where(pass == 0, 0, bit);
      const Tensor distance = where(pass == 0, bit, (1 << (stages - pass)) - bit);
      const Tensor span = length - distance - first;
      const Tensor pairs = ((span >> 1) & -bit) + minimum(span & (2 * bit - 1), bit);
      repeat(pairs, [&](const Tensor& pair) {
        const Tensor low = first + pair + (pair & -bit);
        compare(low, low + distance);
      });
    });
  });
}

}  // namespace tfc::lib
