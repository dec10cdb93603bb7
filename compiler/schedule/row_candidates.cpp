// The layouts that a reduction may have.

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/schedule/families.h"
#include "compiler/schedule/row_layout.h"
#include "compiler/schedule/staged_tile.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// The most columns that are unrolled for one thread.
constexpr int longest_unrolled_row = 64;

class LayoutLister {
 public:
  LayoutLister(const Problem& problem, const Family& family)
      : problem_(problem),
        cluster_(problem.cluster),
        pattern_(problem.pattern),
        family_(family),
        lanes_(problem.target.subgroup_size),
        is_gpu_(problem.target.is_gpu),
        is_ranged_(has_range(problem.graph, cluster_)),
        is_nested_(cluster_.nested_axis().has_value()),
        sums_columns_(std::ranges::count(cluster_.items, Item::Level::column, &Item::level) > 0) {}

  Configs along_rows() {
    if (is_nested_ || (!sums_columns_ && all_reads_lie_apart(0) && pattern_.rows >= lanes_)) return {};
    for (const int row_vector : sums_columns_ ? std::vector{1} : short_row_vectors(true)) {
      for (const int vector : column_vectors()) {
        if (is_gpu_) {
          along_rows_on_gpu(row_vector, vector);
        } else {
          along_rows_on_cpu(row_vector, vector);
        }
      }
    }
    return std::move(found_);
  }

  Configs down_columns() {
    if (sums_columns_) return {};
    if (is_nested_) {
      around_nested();
      return std::move(found_);
    }
    if (reads_long_rows()) return {};
    for (const int in_runs : {1, 0}) {
      if (in_runs && !pattern_.row_run) continue;
      const Size run = in_runs ? *pattern_.row_run : cluster_.rows;
      for (const int row_vector : row_vectors(run, in_runs)) {
        const RowLayout layout{.row_vector = row_vector, .in_runs = in_runs};
        const Size vectors = floor_div(run, row_vector);
        if (is_gpu_) {
          down_on_gpu(layout, vectors);
        } else {
          down_on_cpu(layout, vectors);
        }
      }
    }
    through_runs();
    return std::move(found_);
  }

  Configs batches() {
    if (is_gpu_ || is_nested_ || sums_columns_ || cluster_.phases() > 1 || cluster_.rows == 1) return {};
    if (all_reads_lie_apart(0) && pattern_.rows >= lanes_) return {};
    for (const int unroll : unrolls(lanes_, 1, {1, 2, 4}))
      found_.push_back(Config::of(family_, RowLayout{.threads = lanes_, .threads_per_row = lanes_, .unroll = unroll}));
    return std::move(found_);
  }

 private:
  /// Whether one step along the axis takes each access that covers the cluster's elements to another line.
  bool all_reads_lie_apart(size_t axis) const {
    bool has_any = false;
    for (const MemoryAccess& access : pattern_.accesses) {
      if (access.is_indirect || access.buffer_bytes < pattern_.rows * pattern_.columns * access.element_bytes / 2)
        continue;
      if (access.strides[axis] * access.element_bytes < problem_.target.machine.line_bytes) return false;
      has_any = true;
    }
    return has_any;
  }

  /// Whether rows are long and contiguous, so that threads with neighbouring rows would each read cache lines of their
  /// own.
  bool reads_long_rows() const {
    const size_t row_axis = std::ranges::count(pattern_.axes, true, &Axis::is_reduced);
    if (cluster_.rows == 1) return true;
    return row_axis < pattern_.axes.size() && pattern_.columns > longest_unrolled_row &&
           all_reads_lie_apart(row_axis) && !all_reads_lie_apart(0);
  }

  /// The two widest accesses that a GPU has for runs of `length` neighbours.
  std::vector<int> widest_vectors(const Size& length, bool is_aligned) const {
    int narrowest = 8;
    for (const MemoryAccess& access : pattern_.accesses) narrowest = std::min(narrowest, access.element_bytes);
    int vector = widest_access_bytes / std::max(narrowest, 2);
    while (vector > 1 && !is_aligned && !divides(vector, length)) vector /= 2;
    return vector > 1 ? std::vector{vector, vector / 2} : std::vector{1};
  }

  /// The values for `vector`. Each row must start on a whole vector.
  std::vector<int> column_vectors() const {
    if (is_ranged_) return {1};
    const bool is_lone = cluster_.rows == 1;
    std::vector<int> vectors = is_gpu_ ? widest_vectors(cluster_.columns, is_lone) : std::vector{1};
    constexpr int64_t long_code = 100;  // Instructions of one element, which a vector would multiply.
    if (is_gpu_ && vectors.back() > 1 && pattern_.code() > long_code) vectors.push_back(1);
    for (const int length : pattern_.short_axes(1, longest_short_axis))
      if ((is_lone || divides(length, cluster_.columns)) && cluster_.columns != length &&
          std::ranges::count(vectors, length) == 0)
        vectors.push_back(length);
    return vectors;
  }

  /// Values for `row_vector` with which a thread takes a short axis of the results whole. With `all`, also the one with
  /// which it takes every row, if there are only a few.
  std::vector<int> short_row_vectors(bool all) const {
    std::vector<int> vectors{1};
    for (const int length : pattern_.short_axes(cluster_.columns, longest_short_axis))
      if (divides(length, cluster_.rows) && cluster_.rows != length) vectors.push_back(length);
    const int64_t rows = cluster_.rows.is_constant() ? cluster_.rows.constant() : 0;
    if (all && rows > 1 && rows <= 16) vectors.push_back(static_cast<int>(rows));
    return vectors;
  }

  std::vector<int> row_vectors(const Size& run, bool in_runs) const {
    std::vector<int> vectors = short_row_vectors(false);
    // Only rows with one range share a loop.
    if (is_gpu_ && (in_runs || !is_ranged_))
      for (const int vector : widest_vectors(run, false))
        if (std::ranges::count(vectors, vector) == 0) vectors.push_back(vector);
    std::erase_if(vectors, [&](int vector) { return run == vector || !divides(vector, run); });
    return vectors;
  }

  /// The values for `unroll`: those of `usual` that leave a loop, and the one that unrolls the whole row, if that is
  /// short.
  std::vector<int> unrolls(int threads_per_row, int vector, std::initializer_list<int> usual) const {
    const int64_t longest = cluster_.columns.range().max;
    const int64_t rounds = longest <= 0 ? 1 : (longest - 1) / (int64_t{threads_per_row} * vector) + 1;
    std::vector<int> all;
    for (const int unroll : usual)
      if (unroll < rounds) all.push_back(unroll);
    const bool may_be_whole = rounds <= longest_unrolled_row / vector && (is_gpu_ || cluster_.columns.is_constant());
    if (may_be_whole || rounds <= *std::rbegin(usual)) all.push_back(static_cast<int>(rounds));
    return all;
  }

  /// Whether rows side by side have loads in common, as in work on all pairs.
  bool rows_share_loads() const {
    return std::ranges::any_of(pattern_.accesses, [&](const MemoryAccess& access) {
      const size_t row_axis = std::ranges::count(pattern_.axes, true, &Axis::is_reduced);
      return access.strides[0] != 0 && row_axis < pattern_.axes.size() && access.strides[row_axis] == 0;
    });
  }

  /// Adds the layout once for each value of `groups` that makes sense for it.
  void add(RowLayout layout) {
    const bool can_split = cluster_.phases() == 1 && !is_ranged_ && layout.runs_in_turn == 1 && !layout.staged &&
                           cluster_.columns.range().max >= 2 * shortest_part(problem_, layout);
    const auto add_with = [&](int64_t groups) {
      layout.groups = static_cast<int>(std::max<int64_t>(groups, 1));
      found_.push_back(Config::of(family_, layout));
    };
    const int64_t processors = problem_.target.processors;
    if (!sums_columns_ && !can_split) return found_.push_back(Config::of(family_, layout));
    if (!is_gpu_) return add_with(processors);
    const auto groups_at_once = static_cast<int64_t>(problem_.target.machine.resident_threads) / layout.threads;
    if (sums_columns_) {
      for (int64_t each = std::max<int64_t>(groups_at_once / 4, 1); each <= groups_at_once; each *= 2)
        add_with(each * processors);
      return;
    }
    // One wave of groups leaves the fewest parts to combine, and more waves even out their ends.
    for (const int64_t half_waves : {1, 2, 8, 32}) {
      const int64_t groups = processors * std::max<int64_t>(groups_at_once * half_waves / 2, 1);
      const double tiles = pattern_.rows / static_cast<double>(layout.rows_of_group());
      if (half_waves == 2 || static_cast<double>(groups) >= 2 * tiles) add_with(groups);
    }
  }

  /// Sets `unmasked`, and adds the layout. Masks cost a GPU nothing while it waits for memory, so a second loop without
  /// them pays only where a term takes some work.
  void add_on_gpu(RowLayout layout) {
    const bool has_many_rounds = pattern_.visited_columns >= 4.0 * static_cast<double>(layout.columns_of_round());
    constexpr int64_t light_work = 8;
    const bool is_light = cluster_.cost() <= light_work && !rows_share_loads();
    layout.unmasked = has_many_rounds && !is_ranged_ && !is_light && (cluster_.phases() == 1 || layout.vector == 1);
    add(layout);
  }

  void along_rows_on_gpu(int row_vector, int vector) {
    const double vectors = pattern_.visited_columns / vector;
    const bool can_stage = cluster_.columns.is_constant() && pattern_.columns <= 2 * longest_unrolled_row &&
                           row_vector == 1 && !is_ranged_ && StagedTile::bytes_per_element(pattern_) > 0;
    // What all rows read, and is too long for the first cache, is loaded once for several of them.
    const bool shares_long_loads = row_vector == 1 && !is_ranged_ && !sums_columns_ && rows_share_loads() &&
                                   pattern_.columns * size_of(f32) > problem_.target.machine.first_cache_bytes;
    for (const int threads_per_row : powers_of_two(1, std::clamp<double>(2 * vectors - 1, 1, 1024))) {
      // A long row needs at least a whole subgroup.
      if (threads_per_row < lanes_ && vectors > threads_per_row * longest_unrolled_row) continue;
      for (const int unroll : unrolls(threads_per_row, vector, {1, 2, 4, 8})) {
        RowLayout layout{.threads = std::max(threads_per_row, 128),
                         .threads_per_row = threads_per_row,
                         .vector = vector,
                         .unroll = unroll,
                         .row_vector = row_vector};
        add_on_gpu(layout);
        if (shares_long_loads && threads_per_row >= 128 && vector * unroll <= 8) {
          RowLayout together = layout;
          together.row_unroll = 4;
          add_on_gpu(together);
        }
        layout.staged = 1;
        if (can_stage && threads_per_row <= 8 && takes_one_round(problem_, layout)) add(layout);
      }
    }
  }

  void along_rows_on_cpu(int row_vector, int vector) {
    for (const int unroll : unrolls(lanes_, vector, {1, 2, 4}))
      if (unroll <= 8)
        add({.threads = lanes_,
             .threads_per_row = lanes_,
             .vector = vector,
             .unroll = unroll,
             .row_vector = row_vector});
  }

  void down_on_gpu(RowLayout layout, const Size& vectors) {
    const double typical = pattern_.number(vectors);
    // A *side* is how many threads lie side by side, each with rows of its own.
    std::vector<int> sides;
    for (const int side : {8, 32, 128})
      if (side < 4 * typical || side == 8) sides.push_back(side);
    // A group as wide as a narrow matrix reads it without a gap, whatever the width.
    if (vectors.is_constant() && typical >= 1 && typical <= 512 && std::ranges::count(sides, typical) == 0)
      sides.push_back(static_cast<int>(typical));
    const bool shares_loads = rows_share_loads() && !is_ranged_;
    for (const int side : sides) {
      int last_threads = 0;
      for (const int most_threads : {128, 256, 512}) {
        layout.threads_per_row = std::max(most_threads / side, 1);
        layout.threads = side * layout.threads_per_row;
        const bool has_idle_threads = layout.threads_per_row > std::max(pattern_.visited_columns, 1.0 * lanes_ / side);
        const bool is_duplicate = layout.threads == last_threads;
        last_threads = layout.threads;
        if (is_duplicate || (has_idle_threads && most_threads > 128)) continue;
        for (const int unroll : unrolls(layout.threads_per_row, 1, {1, 2, 4, 8})) {
          layout.unroll = unroll;
          for (const int row_unroll : shares_loads ? std::vector{1, 2, 4} : std::vector{1}) {
            layout.row_unroll = row_unroll;
            add_on_gpu(layout);
          }
        }
      }
    }
  }

  void down_on_cpu(RowLayout layout, const Size& vectors) {
    layout.threads = lanes_;
    const bool rows_share_range = !is_ranged_ || layout.in_runs;
    const double most_rows = rows_share_range ? std::clamp(2 * pattern_.number(vectors) / lanes_, 1.0, 16.0) : 1;
    std::vector<int> row_unrolls = powers_of_two(1, most_rows);
    if (vectors.is_constant() && most_rows > 1) {
      // The fewest tiles that are equally full.
      const double whole = std::ceil(pattern_.number(vectors) / lanes_);
      const auto even = static_cast<int>(std::ceil(whole / std::ceil(whole / most_rows)));
      if (std::ranges::count(row_unrolls, even) == 0) row_unrolls.push_back(even);
    }
    for (const int row_unroll : row_unrolls) {
      layout.row_unroll = row_unroll;
      for (const int unroll : is_ranged_ ? std::vector{1} : unrolls(1, 1, {1})) {
        layout.unroll = unroll;
        add(layout);
      }
    }
  }

  /// Where each of many vectors meets all rows of a small table, as in distances to centres, a thread keeps one row of
  /// the table in registers.
  void through_runs() {
    const bool is_short = cluster_.columns.is_constant() && pattern_.columns <= longest_unrolled_row;
    if (is_ranged_ || !pattern_.row_run || !is_short || !rows_share_loads()) return;
    const auto run = static_cast<int64_t>(pattern_.number(*pattern_.row_run));
    for (const int runs_in_turn : {4, 16, 64})
      add({.threads = is_gpu_ ? power_of_two(run, lanes_, 128) : lanes_,
           .unroll = static_cast<int>(pattern_.columns),
           .in_runs = 1,
           .runs_in_turn = runs_in_turn,
           .resident = is_gpu_ && pattern_.columns <= 32 ? 1024 : 0});
  }

  /// Each subgroup spans a run of rows, so that its lanes need the same nested totals at the same time.
  void around_nested() {
    const Size& run = *pattern_.row_run;
    const int64_t length = problem_.graph.typical(run);
    RowLayout layout{.in_runs = 1};
    for (const int vector : {2, 4})
      if (is_gpu_ && divides(vector, run) && length > lanes_ * vector / 2) layout.row_vector = vector;
    layout.row_unroll =
        static_cast<int>(std::min<int64_t>((length - 1) / (int64_t{lanes_} * layout.row_vector) + 1, 16));
    if (is_gpu_ && layout.row_unroll <= 2) layout.resident = 768;
    for (const int threads_per_row : is_gpu_ ? std::vector{1, 2, 4, 8} : std::vector{1}) {
      layout.threads_per_row = threads_per_row;
      layout.threads = lanes_ * threads_per_row;
      for (const int unroll : powers_of_two(1, is_gpu_ ? std::max(4 / layout.row_unroll, 1) : 1)) {
        layout.unroll = unroll;
        add(layout);
      }
    }
  }

  const Problem& problem_;
  const Cluster& cluster_;
  const AccessPattern& pattern_;
  const Family& family_;
  int lanes_;
  bool is_gpu_, is_ranged_, is_nested_, sums_columns_;
  Configs found_;
};

}  // namespace

Configs row_candidates(const Problem& problem) { return LayoutLister(problem, rows_family).along_rows(); }
Configs column_candidates(const Problem& problem) { return LayoutLister(problem, columns_family).down_columns(); }
Configs batch_candidates(const Problem& problem) { return LayoutLister(problem, row_batches_family).batches(); }

int64_t shortest_part(const Problem& problem, const RowLayout& layout) {
  if (problem.target.is_gpu) return 2 * layout.columns_of_round();
  // A CPU's thread takes about as long to wake as to do this many instructions on elements.
  constexpr int64_t worth_a_thread = 1 << 17;
  return std::max<int64_t>(worth_a_thread / problem.cluster.cost() / layout.rows_of_group(), 64);
}

bool takes_one_round(const Problem& problem, const RowLayout& layout) {
  const Cluster& cluster = problem.cluster;
  return cluster.columns.range().max <= layout.columns_of_round() &&
         (cluster.rows != 1 || divides(layout.vector, cluster.columns));
}

}  // namespace tfc::compiler
