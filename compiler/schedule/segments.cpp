// Reductions over segments of single entries, such as a sparse matrix times a vector. Only their mean length is known
// here, so a subgroup takes neighbouring segments and sorts them out as it runs. With lengths 3, 0, 90 and 2:
//
//   3, 0, 2    are reduced side by side, each by its own threads
//   90         then gets the whole subgroup
//
// `lower_segments` has already cut up those that are too long for one subgroup.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct SegmentLayout {
  int threads = 1;  ///< Of a group.
  int threads_per_row = 1;
  int unroll = 1;
  /// Whether a CPU first computes the terms of all its segments, in whole vectors, and keeps them in group memory.
  int staged = 0;

  int64_t rows_of_group() const { return threads / threads_per_row; }
  /// Past this many entries, a segment would keep its neighbours' threads waiting for too long.
  int64_t longest_own() const { return staged ? threads : int64_t{4} * threads_per_row * unroll; }
};
constexpr const char* segment_knobs[] = {"threads", "threads_per_row", "unroll", "staged"};

/// The terms that each lane's segment may have on average, for all to be staged.
constexpr int64_t staged_terms_per_lane = 48;

class SegmentWriter {
 public:
  SegmentWriter(const Problem& problem, const Config& config)
      : cluster_(problem.cluster),
        layout_(config.as<SegmentLayout>()),
        e_(problem.context, layout_.threads, cluster_.ops()),
        reductions_(reductions_of(e_.graph, cluster_)),
        folds_(e_, reductions_) {}

  Launch write() {
    const Size groups = ceil_div(cluster_.rows, layout_.rows_of_group());
    const Size first_row = e_.group(groups) * layout_.rows_of_group();
    const Point row = e_.bounded(first_row + floor_div(e_.thread(), layout_.threads_per_row), cluster_.rows);
    const Entries own = entries_of(row);
    const Values totals = layout_.staged ? staged_totals(own) : direct_totals(own);
    folds_.provide(row.index, totals);
    const Value is_leader = e_.equal(mod(e_.thread(), layout_.threads_per_row), 0);
    emit_items(e_, cluster_, {{row.index, e_.both(row.mask, is_leader)}}, Item::Level::row);
    const std::string method = layout_.staged ? "staged" : fmt::format("{} threads a row", layout_.threads_per_row);
    return e_.finish(groups, fmt::format("segment reduction: {}, over ranges", method));
  }

 private:
  /// Neighbouring entries, as values of the kernel. The count is never negative.
  struct Entries {
    Value begin, count;
  };
  /// The totals of one thread's share of the entries that a whole subgroup goes through.
  using Share = FunctionRef<Values(const Entries&)>;

  DType index_type() const { return cluster_.columns.range().max < INT32_MAX ? i32 : i64; }
  Value number(int64_t value) { return e_.b.integer(index_type(), value); }
  Size as_size(Value value) { return e_.symbol(value, {0, cluster_.columns.range().max}); }
  Size lane() { return mod(e_.thread(), e_.lanes()); }
  Value in_lane(Value value, int64_t which) { return e_.shuffle(value, e_.b.integer(i32, which)); }
  Values combined(const Values& values, int width) {
    return folds_.agree(combine_neighbours(e_, values, width, folds_), width);
  }

  /// A thread without a row gets an empty range at the end.
  Entries entries_of(const Point& row) {
    const auto [begin, end] = e_.range(reductions_[0], row.index);
    const Value length = e_.number(cluster_.columns, index_type());
    const Value exists = e_.both(row.mask, no_value);
    const Value first = e_.b.select(exists, e_.number(begin, index_type()), length);
    const Value last = e_.b.select(exists, e_.number(end, index_type()), length);
    return {first, e_.b.apply(Op::max, e_.b.apply(Op::sub, last, first), number(0))};
  }

  /// One thread's total, as number `rank` of `threads` that share the entries. All segments have the same inputs, so an
  /// entry's position is the one that it has in the first row.
  Values total_of(const Entries& entries, const Size& rank, int threads, int unroll) {
    const Sweep loop{cluster_.columns, as_size(entries.begin), as_size(entries.count), rank, threads, 1, unroll};
    return sweep(e_, loop, folds_.identities(),
                 [&](const Points& points, const Values& totals) { return folds_(totals, folds_.inputs(points)); });
  }

  Values subgroup_share(const Entries& entries) {
    return total_of(entries, lane(), e_.lanes(), e_.target.is_gpu ? 4 : 1);
  }

  Values direct_totals(const Entries& own) {
    const Size rank = mod(e_.thread(), layout_.threads_per_row);
    if (layout_.threads_per_row == e_.lanes())
      return combined(total_of(own, rank, e_.lanes(), layout_.unroll), e_.lanes());
    const Value is_long = e_.b.apply(Op::lt, number(layout_.longest_own()), own.count);
    const Entries if_short{own.begin, e_.b.select(is_long, number(0), own.count)};
    const Values totals =
        combined(total_of(if_short, rank, layout_.threads_per_row, layout_.unroll), layout_.threads_per_row);
    return with_long_rows(totals, own, e_.both(is_long, e_.equal(rank, 0)),
                          [&](const Entries& entries) { return subgroup_share(entries); });
  }

  /// The subgroup goes through the entries of each lane where `is_waiting` holds, and that lane gets their totals.
  Values with_long_rows(const Values& totals, const Entries& own, Value is_waiting, Share share) {
    Builder& b = e_.b;
    const auto is_any = [&](Value lanes) { return b.apply(Op::ne, lanes, b.integer(u32, 0)); };
    const auto serve_one = [&](Value, const Values& carries) {
      const Value waiting = carries[0];
      // Serves the lowest waiting lane, and clears its bit.
      const Value others = b.apply(Op::bit_and, waiting, b.apply(Op::sub, waiting, b.integer(u32, 1)));
      const Value zeros_above = b.cast(b.apply(Op::clz, b.apply(Op::bit_xor, waiting, others)), i32);
      const Value served = b.apply(Op::sub, b.integer(i32, 31), zeros_above);
      const Values found = combined(share({e_.shuffle(own.begin, served), e_.shuffle(own.count, served)}), e_.lanes());
      const Values next = e_.select(b.apply(Op::eq, lane_of(e_), served), found, tail(carries, 1));
      return joined({is_any(others), others}, next);
    };
    const Value waiting = b.add({Op::ballot, {u32}, {is_waiting}});
    return tail(b.loop(b.integer(i32, e_.lanes()), is_any(waiting), joined({waiting}, totals), serve_one), 1);
  }

  /// A gather costs a CPU the same however few lanes want it, so terms are computed without regard to segments.
  Values staged_totals(const Entries& own) {
    Builder& b = e_.b;
    const Value end = b.apply(Op::add, own.begin, own.count);
    const Value first = in_lane(own.begin, 0), last = in_lane(end, e_.lanes() - 1);
    const Entries all{first, b.apply(Op::sub, last, first)};
    const Value strays = b.apply(Op::bit_or, b.apply(Op::lt, own.begin, first), b.apply(Op::lt, last, end));
    const Value are_in_order = b.apply(Op::eq, b.add({Op::ballot, {u32}, {strays}}), b.integer(u32, 0));
    const Value fit = b.apply(Op::le, all.count, number(staged_terms_per_lane * e_.lanes()));
    const auto through_group_memory = [&] {
      stage_terms(all);
      return totals_of_staged({b.apply(Op::sub, own.begin, first), own.count});
    };
    const auto one_by_one = [&] {
      return with_long_rows(folds_.identities(), own, b.apply(Op::lt, number(0), own.count),
                            [&](const Entries& entries) { return subgroup_share(entries); });
    };
    return b.cond(e_.both(are_in_order, fit), through_group_memory, one_by_one);
  }

  /// The buffers of staged terms have a vector to spare, so that reads and writes need no masks.
  int64_t staged_length() const { return (staged_terms_per_lane + 1) * e_.lanes(); }

  void stage_terms(const Entries& entries) {
    for (Value identity : folds_.identities())
      staged_terms_.push_back(e_.new_buffer(Op::group_buffer, e_.b.dtype(identity), staged_length()));
    const Size begin = as_size(entries.begin), count = as_size(entries.count);
    const auto keep = [&](const Size& round, bool is_whole) {
      const Size place = round * e_.lanes() + lane();
      const Point entry = is_whole ? e_.trusted(begin + place, cluster_.columns)
                                   : e_.bounded(begin + place, cluster_.columns, e_.less(place, count));
      const Values terms = folds_.inputs({entry});
      for (size_t i = 0; i < terms.size(); ++i)
        e_.store(staged_terms_[i], e_.trusted(place, staged_length()), terms[i]);
    };
    const Size whole_rounds = floor_div(count, e_.lanes());
    for_each(e_, whole_rounds, [&](const Size& round) { keep(round, true); });
    e_.b.when(e_.less(0, mod(count, e_.lanes())), [&] { keep(whole_rounds, false); });
  }

  /// A vector of the staged terms from `first` on, with the identity in the lanes past `count`.
  Values staged_terms(const Size& first, const Size& count) {
    Values terms;
    for (const Buffer& buffer : staged_terms_)
      terms.push_back(e_.load(buffer, e_.trusted(first + lane(), staged_length()).index));
    return e_.select(e_.less(lane(), count), terms, folds_.identities());
  }

  /// Here `own` counts from the first staged term.
  Values totals_of_staged(const Entries& own) {
    // Through memory, a lane's value becomes a scalar at the cost of one load.
    const Buffer begins = e_.new_buffer(Op::group_buffer, index_type(), e_.lanes());
    const Buffer counts = e_.new_buffer(Op::group_buffer, index_type(), e_.lanes());
    e_.store(begins, {lane(), no_value}, own.begin);
    e_.store(counts, {lane(), no_value}, own.count);
    std::vector<Values> rows;
    for (int64_t row = 0; row < e_.lanes(); ++row)
      rows.push_back(staged_terms(as_size(e_.load(begins, row)), as_size(e_.load(counts, row))));
    const Values totals = combine_rows_into_lanes(e_, rows, folds_);

    const auto share = [&](const Entries& entries) {
      const Size begin = as_size(entries.begin), count = as_size(entries.count);
      return e_.repeat(ceil_div(count, e_.lanes()), folds_.identities(), [&](const Size& round, const Values& now) {
        return folds_(now, staged_terms(begin + round * e_.lanes(), count - round * e_.lanes()));
      });
    };
    return with_long_rows(totals, own, e_.b.apply(Op::lt, number(layout_.longest_own()), own.count), share);
  }

  const Cluster& cluster_;
  SegmentLayout layout_;
  ElementEmitter e_;
  Values reductions_;
  Folds folds_;
  std::vector<Buffer> staged_terms_;
};

Configs segment_candidates(const Problem& problem) {
  const int lanes = problem.target.subgroup_size;
  if (!problem.target.is_gpu) return {Config::of(segments_family, SegmentLayout{.threads = lanes, .staged = 1})};
  // A round takes a segment of the mean length, so that few segments wait for the whole subgroup.
  Configs all;
  for (const int threads_per_row : powers_of_two(1, lanes))
    for (const int unroll : {2, 4, 8})
      if (threads_per_row == lanes || threads_per_row * unroll >= problem.pattern.visited_columns)
        all.push_back(Config::of(segments_family, SegmentLayout{256, threads_per_row, unroll}));
  return all;
}

/// Of the lanes of one subgroup, when each segment has the mean length.
Tiling segment_tiling(const Problem& problem, const SegmentLayout& layout) {
  const double lanes = problem.target.subgroup_size;
  const double row = problem.pattern.columns, length = problem.pattern.visited_columns;
  if (layout.staged) return {.lanes = {{1, lanes}}, .own = {{1, 1}}, .loops = {{lanes, length}}};
  const double threads = layout.threads_per_row, round = threads * layout.unroll;
  return {.lanes = {{1, std::min(threads, length)}, {row, lanes / threads, true}},
          .own = {{threads, 1.0 * layout.unroll}},
          .loops = {{round, std::ceil(length / round)}},
          .tile = {{1, std::min(round, length)}, {row, 1.0 * layout.rows_of_group()}},
          .counted = {row}};
}

Usages segment_usage(const Problem& problem, const Config& config) {
  const auto layout = config.as<SegmentLayout>();
  const AccessPattern& pattern = problem.pattern;
  const double lanes = problem.target.subgroup_size;
  Usage usage = traffic(pattern, problem.target, segment_tiling(problem, layout));
  usage.threads = layout.threads;
  usage.groups = std::ceil(pattern.rows / static_cast<double>(layout.rows_of_group()));
  usage.working_set = usage.bytes / usage.groups;

  // On an H200, the time of short segments grows with the threads that each gets, which all work out its bounds.
  constexpr double bounds_cost = 100, combining_cost = 4;
  const double steps = layout.staged ? 2 * lanes : std::log2(layout.threads_per_row);
  usage.instructions += bounds_cost + pattern.row_instructions + steps * combining_cost;
  usage.waits += 1 + pattern.row_loads;
  if (problem.target.is_gpu) usage.steps += steps;
  return {usage};
}

Launches emit_segments(const Problem& problem, const Config& config) {
  return one_launch(SegmentWriter(problem, config).write());
}

}  // namespace

const Family segments_family{"segments", segment_knobs, segment_candidates, segment_usage, emit_segments};

bool reduces_segments(const Graph& graph, const Cluster& cluster) {
  const auto fits = [&](const Item& item) {
    if (item.level == Item::Level::row) return true;
    return item.level == Item::Level::element && FoldOp(graph[item.op]).segment_axis(graph).has_value();
  };
  return cluster.phases() == 1 && !cluster.nested_axis() && std::ranges::all_of(cluster.items, fits);
}

}  // namespace tfc::compiler
