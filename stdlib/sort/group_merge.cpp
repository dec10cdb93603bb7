// Sorts short rows on a GPU. A group loads some whole rows into group memory, and a power of two of threads share each
// row. A thread sorts its few items in registers. Then each round merges pairs of sorted runs: a thread searches for
// where its part of the result starts (Odeh and others, "Merge Path", 2012), and merges that part alone.
//
// The second run of a pair is stored backwards, so a merge takes from both ends of the pair. When one run is used up,
// its end moves on to the other run's last word, and so no step has to test a bound.
//
// One kernel serves all lengths that its tile can hold. Where the length is a constant, the items that a thread does
// not need fold away.

#include "stdlib/sort/short_rows.h"

namespace tfc::lib {
namespace {

/// Tiles stay within the 48 KiB of group memory that every GPU has.
struct TileShape {
  int threads;
  int most_items;  ///< For each thread.

  constexpr int slots() const { return threads * most_items; }
};
constexpr TileShape usual_tile{256, 17};
/// For words of 32 bits alone.
constexpr TileShape large_tile{1024, 11};
static_assert(usual_tile.slots() >= longest_short_row && large_tile.slots() <= 1 << sorted_position_bits);

bool fits_large_tile(const WordFormat& format) { return format.fields() == std::vector{u32}; }

/// How rows lie in a group's tile.
struct TileLayout {
  Tensor length;
  Tensor rounds;  ///< A row has 2^rounds threads.
  Tensor items;   ///< For each thread. It is odd, so that the threads' first slots lie in different banks.
  Tensor rows_per_group;

  Tensor slots_per_row() const { return items << rounds; }
  TileLayout as_i32() const {
    return {length.astype(i32), rounds.astype(i32), items.astype(i32), rows_per_group.astype(i32)};
  }
};

/// The layout with the fewest threads for a row. It uses no bit operations: they are not arithmetic on sizes, so the
/// host would have to launch a kernel for them, and wait for its result.
TileLayout choose_layout(const TileShape& shape, const Tensor& length) {
  Tensor rounds = 0;
  Tensor threads_per_row = 1;
  for (int round = 0; (1 << round) < shape.threads; ++round) {
    const Tensor needs_more = length > (shape.most_items << round);
    rounds = where(needs_more, round + 1, rounds);
    threads_per_row = where(needs_more, 2 << round, threads_per_row);
  }
  const Tensor items = floor_divide(ceil_divide(length, threads_per_row), 2) * 2 + 1;
  return {length, rounds, items, floor_divide(shape.threads, threads_per_row)};
}

/// One group's work.
class GroupMerge {
 public:
  GroupMerge(const Tensor& keys, const Rows& rows, const WordFormat& format, const TileShape& shape,
             const TileLayout& layout, const Thread& t)
      : keys_(keys),
        format_(format),
        shape_(shape),
        layout_(layout.as_i32()),
        thread_(t.thread),
        tile_(format.group_buffers({shape.slots()})) {
    const Tensor first_row = t.group * layout.rows_per_group;
    start_ = first_row * rows.length;
    real_rows_ = minimum(rows.count - first_row, layout.rows_per_group).astype(i32);
  }

  void run(const Variable& sorted) const {
    load();
    barrier();
    store_run(sort_own_items(), zeros({}, i32));
    barrier();
    for_(layout_.rounds, [&](const Tensor& round) {
      const std::vector<Word> merged = merge(round);
      barrier();
      store_run(merged, round + 1);
      barrier();
    });
    write(sorted);
  }

 private:
  /// Where a slot of the tile lies in memory.
  struct Place {
    Tensor row_start;  ///< From the group's start.
    Tensor position;
    Tensor is_real;
  };

  Place place_of(const Tensor& slot) const {
    // An unsigned division by a constant is one multiplication.
    const Tensor row = floor_divide(slot.astype(u32), layout_.slots_per_row().astype(u32)).astype(i32);
    const Tensor position = slot - row * layout_.slots_per_row();
    return {row * layout_.length, position, (row < real_rows_) & (position < layout_.length)};
  }

  Tensor key_at(const Tensor& offset, const Tensor& needed) const {
    return masked_gather(keys_, start_ + offset, needed);
  }

  /// Neighbouring threads read neighbouring keys. All loads come before the first store, so that they overlap.
  void load() const {
    std::vector<Word> words;
    unroll(shape_.most_items, [&](int k) {
      const Place place = place_of(thread_ + k * shape_.threads);
      const Tensor key = key_at(place.row_start + place.position, place.is_real & (k < layout_.items));
      words.push_back(choose(place.is_real, format_.encode(key, place.position), format_.padding()));
    });
    each_item([&](int k) { set_entry(tile_, thread_ + k * shape_.threads, words[k]); });
  }

  void each_item(FunctionRef<void(int)> body) const {
    unroll(shape_.most_items, [&](int k) { if_(k < layout_.items, [&] { body(k); }); });
  }

  std::vector<Word> sort_own_items() const {
    std::vector<Word> words;
    unroll(shape_.most_items, [&](int k) {
      const Tensor slot = thread_ * layout_.items + minimum(k, layout_.items - 1);
      words.push_back(choose(k < layout_.items, entry(tile_, slot), format_.padding()));
    });
    const auto unrolled = [](const Tensor& count, FunctionRef<void(const Tensor&)> step) {
      unroll(static_cast<int>(static_value(count)), [&](int i) { step(i); });
    };
    merge_exchange(shape_.most_items, unrolled, [&](const Tensor& low, const Tensor& high) {
      Word& a = words[static_value(low)];
      Word& b = words[static_value(high)];
      std::tie(a, b) = std::pair(earlier(a, b), later(a, b));
    });
    return words;
  }

  /// Stores this thread's part of a run that 2^round threads share.
  void store_run(const std::vector<Word>& words, const Tensor& round) const {
    const Tensor run_threads = 1 << round;
    const Tensor is_backwards = (round < layout_.rounds) & ((thread_ & run_threads) != 0);
    const Tensor mirrored_thread = thread_ ^ (run_threads - 1);
    const Tensor first = where(is_backwards, (mirrored_thread + 1) * layout_.items - 1, thread_ * layout_.items);
    const Tensor step = where(is_backwards, -1, 1).astype(i32);
    each_item([&](int k) { set_entry(tile_, first + k * step, words[k]); });
  }

  /// This thread's part of the merge of two runs of 2^round threads each.
  std::vector<Word> merge(const Tensor& round) const {
    const Tensor run_length = layout_.items << round;
    const Tensor thread_in_pair = thread_ & ((2 << round) - 1);
    const Tensor pair_start = (thread_ - thread_in_pair) * layout_.items;
    // Earlier threads take words from both ends of the pair, and leave a window of the others.
    const Tensor taken = thread_in_pair * layout_.items;
    const Tensor window = 2 * run_length - taken;
    Tensor low =
        window_start(pair_start + maximum(taken - run_length, 0), pair_start + minimum(taken, run_length), window);
    Tensor high = low + window - 1;

    Word at_low = entry(tile_, low);
    Word at_high = entry(tile_, high);
    std::vector<Word> merged;
    unroll(shape_.most_items, [&](int k) {
      const Tensor takes_high = precedes(at_high, at_low);
      merged.push_back(earlier(at_low, at_high));
      low = where(takes_high, low, low + 1);
      high = low + window - (k + 2);
      // After the thread's last item the window may be empty, and any slot will do.
      const Word next = entry(tile_, where(k + 1 < layout_.items, where(takes_high, high, low), 0));
      at_low = choose(takes_high, at_low, next);
      at_high = choose(takes_high, next, at_high);
    });
    return merged;
  }

  /// A binary search for the first slot from `least` to `most` whose word comes after the one just past its window.
  Tensor window_start(const Tensor& least, const Tensor& most, const Tensor& window) const {
    const auto is_open = [](const Tensors& range) { return range[0] < range[1]; };
    const auto halve = [&](const Tensors& range) {
      const Tensor middle = (range[0] + range[1]) >> 1;
      const Tensor is_in_window = precedes(entry(tile_, middle + window), entry(tile_, middle));
      return Tensors{where(is_in_window, range[0], middle + 1), where(is_in_window, middle, range[1])};
    };
    return while_loop(is_open, Tensors{least, most}, halve)[0];
  }

  void write(const Variable& sorted) const {
    for_(layout_.items, [&](const Tensor& k) {
      const Tensor slot = thread_ + k * shape_.threads;
      const Place place = place_of(slot);
      const auto key_in_row = [&](const Tensor& position, const Tensor& needed) {
        return key_at(place.row_start + position, place.is_real & needed);
      };
      const Tensor decoded = format_.decode(entry(tile_, slot), key_in_row);
      if_(place.is_real, [&] { sorted[start_ + (place.row_start + place.position)] = decoded; });
    });
  }

  const Tensor& keys_;
  const WordFormat& format_;
  TileShape shape_;
  TileLayout layout_;
  Tensor thread_;
  Buffers tile_;
  Tensor start_;  ///< Of the group's first row among the keys.
  Tensor real_rows_;
};

Tensor sort_in_tiles(const Tensor& keys, const Rows& rows, const WordFormat& format, const TileShape& shape) {
  const TileLayout layout = choose_layout(shape, rows.length);
  const Variable sorted = variable(empty(keys.shape(), format.decoded_type()));
  const auto body = [&](const Thread& t) { GroupMerge(keys, rows, format, shape, layout, t).run(sorted); };
  kernel(ceil_divide(rows.count, layout.rows_per_group), shape.threads, body,
         {.name = "group_merge_sort", .unchecked = true});
  return sorted.value();
}

}  // namespace

Tensor suit_group_merge(const Rows& rows, const WordFormat& format) {
  return rows.length <= (fits_large_tile(format) ? large_tile.slots() : longest_short_row);
}

Tensor group_merge_sort(const Tensor& keys, const Rows& rows, const WordFormat& format) {
  const auto in_usual_tiles = [&] { return sort_in_tiles(keys, rows, format, usual_tile); };
  const auto in_large_tiles = [&] { return sort_in_tiles(keys, rows, format, large_tile); };
  if (!fits_large_tile(format)) return in_usual_tiles();
  return cond(rows.length <= longest_short_row, in_usual_tiles, in_large_tiles);
}

}  // namespace tfc::lib
