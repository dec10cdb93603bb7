// What a reduction uses in a given layout: its traffic, and the work of putting partial results together.

#include <algorithm>
#include <cmath>

#include "compiler/schedule/column_totals.h"
#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/row_layout.h"
#include "compiler/schedule/staged_tile.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Of the reductions of one level, in all phases.
struct Totals {
  double values = 0, words = 0, bytes = 0;
  double instructions = 0;  ///< To combine two of each.
  Phases phases = 0;
};

Totals totals_of(const Problem& problem, Item::Level level) {
  Totals totals;
  for (const Item& item : problem.cluster.items) {
    const Node& node = problem.graph[item.op];
    if (node.op != Op::reduce || item.level != level) continue;
    for (int i = 0; i < node.results; ++i) {
      const int bytes = size_of(problem.graph.dtype(node.args[i]));
      totals.values += 1;
      totals.words += std::max(bytes / 4, 1);
      totals.bytes += bytes;
    }
    totals.instructions += item.survey.combiner_cost;
    totals.phases |= Phases{1} << item.phase;
  }
  return totals;
}

class ReductionCounter {
 public:
  ReductionCounter(const Problem& problem, const Config& config)
      : problem_(problem),
        pattern_(problem.pattern),
        layout_(config.as<RowLayout>()),
        is_gpu_(problem.target.is_gpu),
        lanes_along_row_(config.family != &columns_family),
        is_batched_(config.family == &row_batches_family),
        lanes_(problem.target.subgroup_size),
        row_totals_(totals_of(problem, Item::Level::element)),
        column_totals_(totals_of(problem, Item::Level::column)),
        run_(layout_.in_runs ? std::max(pattern_.number(*pattern_.row_run), 1.0) : pattern_.rows),
        rows_of_group_(static_cast<double>(layout_.rows_of_group())),
        rows_of_thread_(layout_.row_vector * layout_.row_unroll) {}

  Usages count() {
    count_groups_and_rounds();
    usage_ = traffic(pattern_, problem_.target, tiling());
    usage_.groups = groups_;
    usage_.threads = layout_.threads;
    usage_.working_set = usage_.bytes / (groups_ * tiles_in_turn_);
    usage_.registers += rows_of_thread_ * row_totals_.words;
    add_masks();
    add_combining();
    add_row_items();
    if (layout_.staged) add_staging();
    if (layout_.groups > 1 && column_totals_.values == 0) add_split();
    if (problem_.cluster.nested_axis()) add_nested();
    if (pattern_.visited_columns < pattern_.columns) add_ranges();
    if (column_totals_.values == 0) return {usage_};
    add_column_totals();
    return {usage_, usage_of_combining(problem_.target, pattern_.columns, groups_, column_totals_.bytes)};
  }

 private:
  void count_groups_and_rounds() {
    const double tiles = std::ceil(pattern_.rows / run_) * std::ceil(run_ / rows_of_group_);
    if (is_batched_) {
      groups_ = std::ceil(pattern_.rows / lanes_);
    } else if (column_totals_.values > 0) {
      groups_ = std::clamp<double>(std::floor(tiles / fewest_tiles_in_turn), 1, layout_.groups);
    } else {
      const double longest_split = pattern_.visited_columns / static_cast<double>(shortest_part(problem_, layout_));
      splits_ = std::max(std::floor(std::min(layout_.groups / tiles, longest_split)), 1.0);
      groups_ = splits_ * std::ceil(pattern_.rows / run_ / layout_.runs_in_turn) * std::ceil(run_ / rows_of_group_);
    }
    tiles_in_turn_ = std::ceil(tiles * splits_ / groups_);
    const double vectors = std::ceil(pattern_.visited_columns / splits_ / (layout_.threads_per_row * layout_.vector));
    // A CPU's last rounds are not unrolled.
    rounds_ = is_gpu_ ? std::ceil(vectors / layout_.unroll) : std::max(vectors / layout_.unroll, 1.0);
  }

  Tiling tiling() const {
    const double row = pattern_.columns, side = layout_.rows_side_by_side();
    const double threads_across =
        std::min<double>(layout_.threads_per_row, lanes_along_row_ ? lanes_ : std::max(lanes_ / side, 1.0));
    const double threads_down = std::min(side, lanes_along_row_ ? lanes_ / threads_across : lanes_);
    const double busy_across = std::min(threads_across, std::ceil(pattern_.visited_columns / layout_.vector));
    const double busy_down = std::min(threads_down, std::ceil(run_ / layout_.row_vector));
    const bool is_one_round = takes_one_round(problem_, layout_);
    Tiling tiling{
        .lanes = {{1.0 * layout_.vector, busy_across, true}, {row * layout_.row_vector, busy_down, !layout_.in_runs}},
        .own = {{1, 1.0 * layout_.vector},
                {1.0 * layout_.threads_per_row * layout_.vector, 1.0 * layout_.unroll},
                {row, 1.0 * layout_.row_vector},
                {row * layout_.row_vector * side, 1.0 * layout_.row_unroll}},
        .tile = {{1, std::min(static_cast<double>(layout_.columns_of_round()), pattern_.visited_columns)},
                 {row, std::min(rows_of_group_, run_)}},
        .counted = {row, row * run_},
        .keeps_values = is_one_round,
        .is_staged = layout_.staged != 0};
    // Threads along a row that they do not fill are masked, and do not go on to the next.
    tiling.lanes[0].wraps = pattern_.axes.size() > 1 && pattern_.axes[1].step < row;
    if (rounds_ > 1) tiling.loops.push_back({static_cast<double>(layout_.columns_of_round()), rounds_});
    if (tiles_in_turn_ > 1)
      tiling.loops.push_back({row * (layout_.runs_in_turn > 1 ? run_ : rows_of_group_), tiles_in_turn_});
    return tiling;
  }

  /// A term past the end of its row is replaced by the identity.
  void add_masks() {
    const Size round = layout_.columns_of_round();
    const bool is_exact = splits_ == 1 && divides(round, problem_.cluster.columns);
    if (!is_gpu_ || is_exact || (takes_one_round(problem_, layout_) && problem_.cluster.columns.is_constant())) return;
    if (layout_.unmasked) {
      usage_.code += usage_.code / layout_.unroll;
      // What is left after the whole rounds goes one vector at a time.
      const double left_over =
          splits_ > 1 ? 0
                      : std::fmod(std::ceil(pattern_.visited_columns / layout_.vector / layout_.threads_per_row),
                                  layout_.unroll);
      usage_.waits += tiles_in_turn_ * problem_.cluster.phases() * std::max(left_over - 1, 0.0);
      return;
    }
    constexpr double test_cost = 2, select_cost = 2;
    const double each_vector =
        test_cost * problem_.cluster.phases() + select_cost * rows_of_thread_ * row_totals_.words;
    usage_.instructions += tiles_in_turn_ * rounds_ * layout_.unroll * each_vector;
  }

  /// The threads of a row put their totals together, after each pass.
  void add_combining() {
    const double phases = std::popcount(row_totals_.phases), each = row_totals_.words + row_totals_.instructions;
    const double times = tiles_in_turn_ * rows_of_thread_;
    if (is_batched_) {
      // One level of the tree for each row, with its selects and its trip through memory.
      usage_.instructions += times * (each + 4 * row_totals_.words);
      usage_.code += lanes_ * (each + 3 * row_totals_.words);
      return;
    }
    if (layout_.threads_per_row == 1) return;
    const bool needs_memory = !lanes_along_row_ || layout_.threads_per_row > lanes_;
    const double depth =
        lanes_along_row_ ? std::log2(layout_.threads_per_row) : steps_to_combine_apart(layout_.threads_per_row);
    usage_.instructions += times * (depth * each + (needs_memory ? 4 * row_totals_.words + 4 * phases : 0));
    usage_.transactions += times * (depth + 2 * needs_memory) * row_totals_.words;
    usage_.steps += tiles_in_turn_ * phases * (depth + 3 * needs_memory);
    usage_.barriers += tiles_in_turn_ * phases * needs_memory;
    usage_.code += rows_of_thread_ * each * (lanes_along_row_ ? depth : 2);
    if (needs_memory) {
      const double places =
          lanes_along_row_ ? layout_.threads / lanes_ : layout_.threads + 8.0 * layout_.rows_side_by_side();
      // A split row is combined twice.
      usage_.group_bytes +=
          (layout_.groups > 1 ? 2 : 1) * rows_of_thread_ * (places * row_totals_.bytes + 32 * row_totals_.values);
    }
  }

  void add_row_items() {
    const double times = is_batched_ ? 1 : tiles_in_turn_ * rows_of_thread_;
    constexpr double store_cost = 4;
    const double instructions = pattern_.row_instructions + (pattern_.row_bytes > 0 ? store_cost : 0);
    usage_.instructions += times * instructions;
    usage_.code += rows_of_thread_ * instructions;
    usage_.waits += pattern_.row_loads ? tiles_in_turn_ : 0;
    if (pattern_.row_bytes > 0 && is_gpu_) usage_.cache_bytes += times * problem_.target.machine.sector_bytes;
  }

  void add_staging() {
    constexpr double barriers = 2;
    usage_.group_bytes += rows_of_group_ * pattern_.columns * StagedTile::bytes_per_element(pattern_) +
                          16 * static_cast<double>(pattern_.accesses.size());
    usage_.steps += tiles_in_turn_ * 3 * barriers;
    usage_.barriers += tiles_in_turn_ * barriers;
  }

  /// Several groups share a row.
  void add_split() {
    usage_.code += 3 * rows_of_thread_ * (row_totals_.words + row_totals_.instructions);
    usage_.group_bytes += 16;
    if (splits_ == 1) return;
    // Each group stores its totals, waits for that, and counts itself in.
    usage_.bytes += 2 * groups_ * rows_of_group_ * row_totals_.bytes;
    usage_.waits += is_gpu_ ? 2 : 100;
    usage_.steps += 6;
    // The last group to end loads all parts of all its rows.
    const double waits_of_four = is_gpu_ ? std::ceil(rows_of_thread_ / 2) : 4 * rows_of_thread_;
    usage_.last_waits = 1 + std::ceil(splits_ / layout_.threads_per_row / 4) * waits_of_four;
  }

  /// A row's range must be loaded before its terms. Rows differ in length, and the launch ends with one of the longest.
  void add_ranges() {
    constexpr double longest_to_mean = 2;
    usage_.waits += 1;
    usage_.last_waits += longest_to_mean * usage_.waits;
  }

  void add_nested() {
    const double depth = std::log2(lanes_), folds = rounds_ * layout_.unroll;
    usage_.instructions += folds * depth * 2;
    usage_.transactions += folds * depth;
    usage_.steps += rounds_ * depth;
  }

  void add_column_totals() {
    const double own_columns = layout_.vector * layout_.unroll, copies = layout_.rows_side_by_side();
    usage_.group_bytes +=
        copies * static_cast<double>(ColumnTotals::pitch(problem_.cluster.columns)) * column_totals_.bytes;
    usage_.bytes += groups_ * pattern_.columns * column_totals_.bytes;
    if (is_gpu_ && takes_one_round(problem_, layout_)) {
      usage_.registers += own_columns * column_totals_.words;
      // ptxas computes a long row's terms well before it adds them, and so needs far more registers than the totals.
      constexpr double comfortable = 96, more_for_each = 1.25;
      usage_.registers += more_for_each * std::max(usage_.registers - comfortable, 0.0);
    } else {
      const double accesses = 2 * tiles_in_turn_ * rounds_ * own_columns * column_totals_.words;
      usage_.instructions += accesses / (is_gpu_ ? layout_.vector : 1);
      usage_.transactions += accesses;
    }
    const double to_publish = std::ceil(pattern_.columns / layout_.threads) * copies;
    usage_.instructions += to_publish * (column_totals_.words + column_totals_.instructions + 2);
    const double barriers = layout_.threads_per_row > lanes_ ? tiles_in_turn_ : 0;
    usage_.steps += to_publish / 4 + 2 * barriers;
    usage_.barriers += barriers;
  }

  const Problem& problem_;
  const AccessPattern& pattern_;
  RowLayout layout_;
  bool is_gpu_, lanes_along_row_, is_batched_;
  double lanes_;
  Totals row_totals_, column_totals_;
  double run_, rows_of_group_, rows_of_thread_;
  double groups_ = 1, splits_ = 1, tiles_in_turn_ = 1, rounds_ = 1;
  Usage usage_;
};

}  // namespace

Usages reduction_usage(const Problem& problem, const Config& config) {
  return ReductionCounter(problem, config).count();
}

}  // namespace tfc::compiler
