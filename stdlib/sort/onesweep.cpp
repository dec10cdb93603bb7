// Onesweep (Adinets and Merrill, 2022): one kernel counts the digits of all passes, and then each pass reads and writes
// the data once. A group sorts a tile in group memory, and learns where its runs of equal digits go by looking back at
// the counts that earlier tiles publish ("decoupled look-back"). Its tile is given by a *ticket* from an atomic
// counter, so every tile that it waits for has already started.

#include <algorithm>

#include "stdlib/sort/digits.h"
#include "stdlib/support.h"

namespace tfc::lib {
namespace {

/// A status word is 0 until its tile has counted that digit. Then it holds a count, and which tiles that covers.
struct StatusFormat {
  DType word;
  DType place;  ///< For positions in a row.

  uint64_t this_tile() const { return uint64_t{1} << (8 * size_of(word) - 2); }
  uint64_t all_tiles_so_far() const { return 2 * this_tile(); }
  uint64_t count_mask() const { return this_tile() - 1; }
};

constexpr StatusFormat narrow_status{u32, i32};
constexpr StatusFormat wide_status{u64, i64};

constexpr int default_digit_bits = 8;

struct Tile {
  int lanes;
  int subgroups;
  int items;  ///< For each thread.

  int threads() const { return lanes * subgroups; }
  int size() const { return threads() * items; }
};

/// Scattered writes bound the sort, so tiles are as large as registers and group memory allow.
Tile choose_tile(const Tensors& columns, int radix) {
  const Target gpu = target();
  int entry_bytes = 0;
  int entry_registers = 0;
  for (const Tensor& column : columns) {
    entry_bytes += size_of(column.dtype());
    entry_registers += size_of(column.dtype()) == 8 ? 2 : 1;
  }
  const bool is_narrow = entry_registers == 1;
  const int threads = std::min(tuned("sort_threads", is_narrow ? 512 : 1024), gpu.max_group_size);
  Tile tile{gpu.subgroup_size, std::clamp(threads / gpu.subgroup_size, 1, gpu.subgroup_size),
            tuned("sort_items", is_narrow ? 28 : 36 / entry_registers)};

  const auto counter_bytes = [&] { return 4 * ((tile.subgroups + 1) * radix + 2 * tile.lanes); };
  while (tile.subgroups > 1 && counter_bytes() > gpu.group_memory / 2) tile.subgroups /= 2;
  while (tile.items > 1 && counter_bytes() + tile.size() * entry_bytes > gpu.group_memory) --tile.items;
  return tile;
}

/// A key and a value of 32 bits each travel as one word where they can, which doubles the length of scattered writes.
class Packing {
 public:
  explicit Packing(const Tensors& columns) {
    for (const Tensor& column : columns) fields_.push_back(column.dtype());
  }

  /// The dtypes of the columns that hold the entries.
  std::vector<DType> stored(bool packed) const {
    const bool fits = fields_.size() == 2 && size_of(fields_[0]) == 4 && size_of(fields_[1]) == 4;
    return packed && fits ? std::vector{u64} : fields_;
  }

  template <class Columns>
  Tensors read(const Columns& columns, const Tensor& i) const {
    Tensors words = entry(columns, i);
    if (words.size() == fields_.size()) return words;
    return {bitcast(words[0].astype(u32), fields_[0]), bitcast((words[0] >> 32).astype(u32), fields_[1])};
  }

  void write(const Buffers& columns, const Tensor& i, const Tensors& fields) const {
    if (columns.size() == fields_.size()) {
      set_entry(columns, i, fields);
    } else {
      columns[0][i] = bitcast(fields[0], u32).astype(u64) | (bitcast(fields[1], u32).astype(u64) << 32);
    }
  }

 private:
  std::vector<DType> fields_;
};

/// What all groups of one pass share.
struct Pass {
  Tile tile;
  Digits digits;
  Packing packing;
  StatusFormat format;
  int number;
  Rows rows;
  Tensor starts;  ///< From `digit_starts`.
  Tensors from;
  Buffers to;
  Variable status;  ///< The next ticket, padded to a whole line of `radix` words, and then a line for each tile.
};

/// One group's part of a pass.
class Sweep {
 public:
  Sweep(const Pass& pass, const Thread& t)
      : pass_(pass),
        t_(t),
        tile_(pass.tile),
        radix_(pass.digits.radix()),
        next_(group_buffer({tile_.subgroups, radix_}, i32)),
        shift_(group_buffer({radix_}, pass.format.place)) {
    for (const DType dtype : pass.packing.stored(true)) staged_.push_back(group_buffer({tile_.size()}, dtype));
    unroll((radix_ + tile_.threads() - 1) / tile_.threads(), [&](int) { totals_.push_back(variable(zeros({}, i32))); });
  }

  void run() {
    take_ticket();
    load();
    publish_counts();
    assign_places();
    rank();
    each_own_digit([&](const Tensor& digit, const Variable& total) { look_back(digit, total); });
    barrier();
    write();
  }

 private:
  void take_ticket() {
    const Variable shared = group_buffer({1}, i32);
    if_(t_.thread == 0, [&] { shared[0] = atomic_add(pass_.status, 0, 1).astype(i32); });
    across_group(t_, tile_.threads(), tile_.subgroups * radix_,
                 [&](const Tensor& i) { next_[{i >> pass_.digits.bits, i & (radix_ - 1)}] = 0; });
    barrier();
    ticket_ = shared[0].astype(i64);
    row_ = ticket_ % pass_.rows.count;  // Rows take turns, so a single row needs no division.
    earlier_tiles_ = floor_divide(ticket_, pass_.rows.count);
    valid_ = minimum(pass_.rows.length - earlier_tiles_ * tile_.size(), tile_.size()).astype(i32);
  }

  /// Each subgroup loads and counts a contiguous part. Items past the row's end take the last digit, so that they rank
  /// last.
  void load() {
    const Tensor start = pass_.rows.length * row_ + earlier_tiles_ * tile_.size();
    const Tensor mine = t_.subgroup * (tile_.lanes * tile_.items) + t_.lane;
    const auto read = [&](bool whole) {
      Tensors fields;
      unroll(tile_.items, [&](int k) {
        const Tensor i = whole ? start + mine + k * tile_.lanes : start + minimum(mine + k * tile_.lanes, valid_ - 1);
        for (const Tensor& field : pass_.packing.read(pass_.from, i)) fields.push_back(field);
      });
      Tensors packed;
      unroll(tile_.items, [&](int k) {
        const Tensor own = pass_.digits.of(fields[k * fields.size() / tile_.items], pass_.number);
        const Tensor digit = (whole ? own : where(mine + k * tile_.lanes < valid_, own, radix_ - 1)).astype(u32);
        atomic_add(next_, {t_.subgroup, digit.astype(i32)}, 1);
        const int place_in_word = k % digits_per_word();
        if (place_in_word == 0) {
          packed.push_back(digit);
        } else {
          packed.back() |= digit << (place_in_word * pass_.digits.bits);
        }
      });
      return std::pair{fields, packed};
    };
    std::tie(fields_, packed_digits_) =
        cond(valid_ == tile_.size(), [&] { return read(true); }, [&] { return read(false); });
    // Prefetch the tile that some group will take at about the time when this one is done.
    const int ahead = tuned("sort_ahead", target().processors * 256 / tile_.threads() * 2) * tile_.size();
    if_(t_.thread == 0, [&] {
      for (const Tensor& column : pass_.from) prefetch(column, start + ahead, tile_.size());
    });
  }

  /// Digits are needed twice. Packed, they cost few registers in between.
  int digits_per_word() const { return 32 / pass_.digits.bits; }
  Tensor digit_of_item(int k) const {
    const Tensor& word = packed_digits_[k / digits_per_word()];
    return ((word >> (k % digits_per_word() * pass_.digits.bits)) & (radix_ - 1)).astype(i32);
  }

  /// A thread looks after a few neighbouring digits, and keeps the tile's total for each.
  void each_own_digit(FunctionRef<void(const Tensor&, const Variable&)> body) const {
    const int owned = static_cast<int>(totals_.size());
    unroll(owned, [&](int j) {
      const Tensor digit = t_.thread * owned + j;
      if_(digit < radix_, [&] { body(digit, totals_[j]); });
    });
  }

  Tensor status_at(const Tensor& ticket, const Tensor& digit) const { return (ticket + 1) * radix_ + digit; }

  /// Counting comes before ranking so that later tiles can see the counts early.
  void publish_counts() const {
    barrier();
    each_own_digit([&](const Tensor& digit, const Variable& total) {
      unroll(tile_.subgroups, [&](int s) { total.assign(total + next_[{s, digit}]); });
      store_relaxed(pass_.status, status_at(ticket_, digit),
                    total.value().astype(pass_.format.word) | pass_.format.this_tile());
    });
  }

  /// The sum of `value` over the threads before this one.
  Tensor sum_before(const Tensor& value) const {
    const Variable sums = group_buffer({tile_.subgroups}, i32);
    const Tensor through = subgroup_scan(value);
    if_(t_.lane == tile_.lanes - 1, [&] { sums[t_.subgroup] = through; });
    barrier();
    const Tensor other = sums[minimum(t_.lane, tile_.subgroups - 1)];
    return subgroup_reduce(where(t_.lane < t_.subgroup, other, 0)) + through - value;
  }

  /// Turns each subgroup's count of a digit into its first place in the sorted tile.
  void assign_places() const {
    Tensor owned = zeros({}, i32);
    for (const Variable& total : totals_) owned += total;
    const Variable place = variable(sum_before(owned));
    each_own_digit([&](const Tensor& digit, const Variable&) {
      shift_[digit] = pass_.starts[{row_, pass_.number, digit}] - place;
      unroll(tile_.subgroups, [&](int s) {
        const Tensor counted = next_[{s, digit}];
        next_[{s, digit}] = place.value();
        place.assign(place + counted);
      });
    });
    barrier();
  }

  /// Lanes with equal digits find each other by votes, and take the next places in lane order.
  void rank() const {
    const Tensor lane = t_.lane.astype(u32);
    const Tensor lower_lanes = (1 << lane) - 1;
    const auto width = std::ssize(fields_) / tile_.items;
    unroll(tile_.items, [&](int k) {
      const Tensor digit = digit_of_item(k);
      const Tensor peers = subgroup_match(digit, pass_.digits.bits);
      const Tensor place = next_[{t_.subgroup, digit}] + popcount(peers & lower_lanes).astype(i32);
      subgroup_barrier();
      if_((peers >> lane) == 1, [&] { next_[{t_.subgroup, digit}] = place + 1; });
      subgroup_barrier();
      pass_.packing.write(staged_, place, Tensors(fields_.begin() + k * width, fields_.begin() + (k + 1) * width));
    });
  }

  /// Adds up a digit's counts in the row's earlier tiles, back to one that already knows its running total.
  void look_back(const Tensor& digit, const Variable& total) const {
    const StatusFormat& format = pass_.format;
    const Variable before = variable(zeros({}, format.word));
    const Variable ticket = variable(ticket_ - pass_.rows.count);
    while_(
        [&] { return ticket >= 0; },
        [&] {
          Tensors window;
          unroll(tuned("sort_window", 2), [&](int k) {
            window.push_back(load_relaxed(pass_.status, status_at(maximum(ticket - k * pass_.rows.count, 0), digit)));
          });
          Tensor goes_on = true;
          for (const Tensor& word : window) {
            const Tensor seen = where(goes_on, word, 0);
            before.assign(before + (seen & format.count_mask()));
            ticket.assign(
                where(seen >= format.all_tiles_so_far(), -1, where(seen == 0, ticket, ticket - pass_.rows.count)));
            goes_on = seen != 0 && ticket >= 0;
          }
        });
    store_relaxed(pass_.status, status_at(ticket_, digit),
                  (before + total.value().astype(format.word)) | format.all_tiles_so_far());
    shift_[digit] = shift_[digit] + before.value().astype(format.place);
  }

  /// Wide entries make runs of equal digits several sectors long, and it pays to write those from sector boundaries.
  void write() const {
    int entry_bytes = 0;
    for (const Variable& column : staged_) entry_bytes += size_of(column.dtype());
    if (tuned("sort_runs", entry_bytes >= 8)) {
      write_run_by_run();
    } else {
      write_in_order();
    }
  }

  void write_run_by_run() const {
    constexpr int alignment = 16;  // In entries.
    constexpr int at_once = 3;     // Writes for each lane in one round.
    const int share = tile_.lanes * tile_.items;
    const Tensor row_start = pass_.rows.length * row_;
    const Tensor end = minimum((t_.subgroup + 1) * share, valid_);
    const Variable begin = variable(t_.subgroup * share);
    const auto write_run = [&] {
      const Tensor digit = pass_.digits.of(pass_.packing.read(staged_, begin)[0], pass_.number);
      const Tensor stop = minimum(next_[{tile_.subgroups - 1, digit}], end);
      const Tensor shift = shift_[digit];
      const Variable first = variable(begin - ((begin + shift) & (alignment - 1)).astype(i32));
      const auto write_some = [&] {
        unroll(at_once, [&](int k) {
          const Tensor i = first + t_.lane + k * tile_.lanes;
          if_(k == 0 ? i >= begin && i < stop : i < stop,
              [&] { pass_.packing.write(pass_.to, row_start + (shift + i), pass_.packing.read(staged_, i)); });
        });
        first.assign(first + at_once * tile_.lanes);
      };
      while_([&] { return first < stop; }, write_some);
      begin.assign(stop);
    };
    while_([&] { return begin < end; }, write_run);
  }

  void write_in_order() const {
    const Tensor row_start = pass_.rows.length * row_;
    const auto move = [&](const Tensor& i) {
      const Tensors item = pass_.packing.read(staged_, i);
      pass_.packing.write(pass_.to, row_start + (shift_[pass_.digits.of(item[0], pass_.number)] + i), item);
    };
    if_(
        valid_ == tile_.size(), [&] { across_group(t_, tile_.threads(), tile_.size(), move); },
        [&] { for_(t_.thread, valid_, tile_.threads(), move); });
  }

  const Pass& pass_;
  const Thread& t_;
  Tile tile_;
  int radix_;
  Variable next_;   ///< For each subgroup and digit: first a count, and then the next free place in the tile.
  Variable shift_;  ///< For each digit, from its places in the tile to those in the row.
  Buffers staged_;  ///< The sorted tile, in group memory.
  Buffers totals_;  ///< The tile's count of each of this thread's digits.
  Tensor ticket_;
  Tensor row_;
  Tensor earlier_tiles_;  ///< In this row.
  Tensor valid_;          ///< How many of the tile's entries lie within the row.
  Tensors fields_;        ///< Of all of this thread's items.
  Tensors packed_digits_;
};

Tensors run_passes(Tensors columns, const Rows& rows, const Digits& digits, const Tile& tile,
                   const StatusFormat& format) {
  const Tensor tiles = rows.count * ceil_divide(rows.length, tile.size());
  const Tensor starts = digit_starts(columns[0], rows, digits, format.place);
  const KernelOptions options{.name = "radix_sweep",
                              .unchecked = true,
                              .groups_per_processor = tuned("sort_groups", std::max(1, 1024 / tile.threads()))};
  const Packing packing(columns);
  for (int number = 0; number < digits.passes(); ++number) {
    const Variable status = variable(zeros({(tiles + 1) * digits.radix()}, format.word));
    // Every other pass writes to the result's own buffers, so that one copy is all the scratch memory.
    const int later_passes = digits.passes() - 1 - number;
    Buffers to;
    for (const DType dtype : packing.stored(later_passes % 2 == 1))
      to.push_back(variable(empty(columns[0].shape(), dtype)));
    const Pass pass{tile, digits, packing, format, number, rows, starts, columns, to, status};
    kernel(tiles, tile.threads(), [&](const Thread& t) { Sweep(pass, t).run(); }, options);
    columns = values_of(pass.to);
  }
  return columns;
}

}  // namespace

Tensors onesweep_sort(Tensors columns, const Rows& rows, const KeyOrder& order, std::optional<int> digit_bits) {
  const Digits digits{order, std::min(digit_bits.value_or(default_digit_bits), order.bits())};
  const Tile tile = choose_tile(columns, digits.radix());
  // Both branches are traced for every sort. So the one for rows whose counts need wide status words, which is rarely
  // run, has small tiles, which take little time to trace.
  const Tile small{tile.lanes, tile.subgroups, std::min(tile.items, 4)};
  return cond(
      rows.length <= narrow_status.count_mask(), [&] { return run_passes(columns, rows, digits, tile, narrow_status); },
      [&] { return run_passes(columns, rows, digits, small, wide_status); });
}

}  // namespace tfc::lib
