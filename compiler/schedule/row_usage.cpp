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
        l_(config.as<RowLayout>()),
        is_gpu_(problem.target.is_gpu),
        is_across_(config.family != &columns_family),
        is_batched_(config.family == &row_batches_family),
        lanes_(problem.target.subgroup_size),
        along_(totals_of(problem, Item::Level::element)),
        down_(totals_of(problem, Item::Level::column)),
        run_(l_.in_runs ? std::max(pattern_.number(*pattern_.row_run), 1.0) : pattern_.rows),
        rows_of_group_(static_cast<double>(l_.rows_of_group())),
        rows_of_thread_(l_.row_vector * l_.row_unroll) {}

  Usages count() {
    share_out();
    usage_ = traffic(pattern_, problem_.target, tiling());
    usage_.groups = groups_;
    usage_.threads = l_.threads;
    usage_.working_set = usage_.bytes / (groups_ * tiles_in_turn_);
    usage_.registers += rows_of_thread_ * along_.words;
    add_masks();
    add_combining();
    add_row_items();
    if (l_.staged) add_staging();
    if (l_.groups > 1 && down_.values == 0) add_split();
    if (const std::optional<Size> nested = problem_.cluster.nested_axis()) add_nested();
    if (pattern_.visited_columns < pattern_.columns) add_ranges();
    if (down_.values == 0) return {usage_};
    add_column_totals();
    return {usage_, usage_of_combining(problem_.target, pattern_.columns, groups_, down_.bytes)};
  }

 private:
  void share_out() {
    const double tiles = std::ceil(pattern_.rows / run_) * std::ceil(run_ / rows_of_group_);
    if (is_batched_) {
      groups_ = std::ceil(pattern_.rows / lanes_);
    } else if (down_.values > 0) {
      groups_ = std::clamp<double>(std::floor(tiles / fewest_tiles_in_turn), 1, l_.groups);
    } else {
      const double longest_split = pattern_.visited_columns / static_cast<double>(shortest_part(problem_, l_));
      splits_ = std::max(std::floor(std::min(l_.groups / tiles, longest_split)), 1.0);
      groups_ = splits_ * std::ceil(pattern_.rows / run_ / l_.runs_in_turn) * std::ceil(run_ / rows_of_group_);
    }
    tiles_in_turn_ = std::ceil(tiles * splits_ / groups_);
    const double vectors = std::ceil(pattern_.visited_columns / splits_ / (l_.threads_per_row * l_.vector));
    // A CPU's last rounds are not unrolled.
    rounds_ = is_gpu_ ? std::ceil(vectors / l_.unroll) : std::max(vectors / l_.unroll, 1.0);
  }

  Tiling tiling() const {
    const double row = pattern_.columns, side = l_.rows_side_by_side();
    const double threads_across =
        std::min<double>(l_.threads_per_row, is_across_ ? lanes_ : std::max(lanes_ / side, 1.0));
    const double threads_down = std::min(side, is_across_ ? lanes_ / threads_across : lanes_);
    const double busy_across = std::min(threads_across, std::ceil(pattern_.visited_columns / l_.vector));
    const double busy_down = std::min(threads_down, std::ceil(run_ / l_.row_vector));
    const bool is_one_round = takes_one_round(problem_, l_);
    Tiling tiling{.lanes = {{1.0 * l_.vector, busy_across, true}, {row * l_.row_vector, busy_down, !l_.in_runs}},
                  .own = {{1, 1.0 * l_.vector},
                          {1.0 * l_.threads_per_row * l_.vector, 1.0 * l_.unroll},
                          {row, 1.0 * l_.row_vector},
                          {row * l_.row_vector * side, 1.0 * l_.row_unroll}},
                  .tile = {{1, std::min(static_cast<double>(l_.columns_of_round()), pattern_.visited_columns)},
                           {row, std::min(rows_of_group_, run_)}},
                  .counted = {row, row * run_},
                  .keeps_values = is_one_round,
                  .is_staged = l_.staged != 0};
    // Threads along a row that they do not fill are masked, and do not go on to the next.
    tiling.lanes[0].wraps = pattern_.axes.size() > 1 && pattern_.axes[1].step < row;
    if (rounds_ > 1) tiling.loops.push_back({static_cast<double>(l_.columns_of_round()), rounds_});
    if (tiles_in_turn_ > 1)
      tiling.loops.push_back({row * (l_.runs_in_turn > 1 ? run_ : rows_of_group_), tiles_in_turn_});
    return tiling;
  }

  /// A term past the end of its row is replaced by the identity.
  void add_masks() {
    const Size round = l_.columns_of_round();
    const bool is_exact = splits_ == 1 && divides(round, problem_.cluster.columns);
    if (!is_gpu_ || is_exact || (takes_one_round(problem_, l_) && problem_.cluster.columns.is_constant())) return;
    if (l_.unmasked) {
      usage_.code += usage_.code / l_.unroll;
      // What is left after the whole rounds goes one vector at a time.
      const double left_over =
          splits_ > 1 ? 0 : std::fmod(std::ceil(pattern_.visited_columns / l_.vector / l_.threads_per_row), l_.unroll);
      usage_.waits += tiles_in_turn_ * problem_.cluster.phases() * std::max(left_over - 1, 0.0);
      return;
    }
    constexpr double test_cost = 2, select_cost = 2;
    const double each_vector = test_cost * problem_.cluster.phases() + select_cost * rows_of_thread_ * along_.words;
    usage_.instructions += tiles_in_turn_ * rounds_ * l_.unroll * each_vector;
  }

  /// The threads of a row put their totals together, after each pass.
  void add_combining() {
    const double phases = std::popcount(along_.phases), each = along_.words + along_.instructions;
    const double times = tiles_in_turn_ * rows_of_thread_;
    if (is_batched_) {
      // One level of the tree for each row, with its selects and its trip through memory.
      usage_.instructions += times * (each + 4 * along_.words);
      usage_.code += lanes_ * (each + 3 * along_.words);
      return;
    }
    if (l_.threads_per_row == 1) return;
    const bool needs_memory = !is_across_ || l_.threads_per_row > lanes_;
    const double depth = is_across_ ? std::log2(l_.threads_per_row) : steps_to_combine_apart(l_.threads_per_row);
    usage_.instructions += times * (depth * each + (needs_memory ? 4 * along_.words + 4 * phases : 0));
    usage_.transactions += times * (depth + 2 * needs_memory) * along_.words;
    usage_.steps += tiles_in_turn_ * phases * (depth + 3 * needs_memory);
    usage_.barriers += tiles_in_turn_ * phases * needs_memory;
    usage_.code += rows_of_thread_ * each * (is_across_ ? depth : 2);
    if (needs_memory) {
      const double places = is_across_ ? l_.threads / lanes_ : l_.threads + 8.0 * l_.rows_side_by_side();
      // A split row is combined twice.
      usage_.group_bytes += (l_.groups > 1 ? 2 : 1) * rows_of_thread_ * (places * along_.bytes + 32 * along_.values);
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

  void add_split() {
    usage_.code += 3 * rows_of_thread_ * (along_.words + along_.instructions);
    usage_.group_bytes += 16;
    if (splits_ == 1) return;
    // Each group stores its totals, waits for that, and counts itself in.
    usage_.bytes += 2 * groups_ * rows_of_group_ * along_.bytes;
    usage_.waits += is_gpu_ ? 2 : 100;
    usage_.steps += 6;
    // The last group to end loads all parts of all its rows.
    const double waits_of_four = is_gpu_ ? std::ceil(rows_of_thread_ / 2) : 4 * rows_of_thread_;
    usage_.last_waits = 1 + std::ceil(splits_ / l_.threads_per_row / 4) * waits_of_four;
  }

  /// A row's bounds come first. Rows differ in length, and the launch ends with one of the longest.
  void add_ranges() {
    constexpr double longest_to_mean = 2;
    usage_.waits += 1;
    usage_.last_waits += longest_to_mean * usage_.waits;
  }

  void add_nested() {
    const double depth = std::log2(lanes_), folds = rounds_ * l_.unroll;
    usage_.instructions += folds * depth * 2;
    usage_.transactions += folds * depth;
    usage_.steps += rounds_ * depth;
  }

  void add_column_totals() {
    const double own_columns = l_.vector * l_.unroll, copies = l_.rows_side_by_side();
    usage_.group_bytes += copies * static_cast<double>(ColumnTotals::pitch(problem_.cluster.columns)) * down_.bytes;
    usage_.bytes += groups_ * pattern_.columns * down_.bytes;
    if (is_gpu_ && takes_one_round(problem_, l_)) {
      usage_.registers += own_columns * down_.words;
      // A long row's terms are formed well before they are added, so ptxas needs far more than what is kept.
      constexpr double comfortable = 96, more_for_each = 1.25;
      usage_.registers += more_for_each * std::max(usage_.registers - comfortable, 0.0);
    } else {
      const double accesses = 2 * tiles_in_turn_ * rounds_ * own_columns * down_.words;
      usage_.instructions += accesses / (is_gpu_ ? l_.vector : 1);
      usage_.transactions += accesses;
    }
    const double to_publish = std::ceil(pattern_.columns / l_.threads) * copies;
    usage_.instructions += to_publish * (down_.words + down_.instructions + 2);
    const double barriers = l_.threads_per_row > lanes_ ? tiles_in_turn_ : 0;
    usage_.steps += to_publish / 4 + 2 * barriers;
    usage_.barriers += barriers;
  }

  const Problem& problem_;
  const AccessPattern& pattern_;
  RowLayout l_;
  bool is_gpu_, is_across_, is_batched_;
  double lanes_;
  Totals along_, down_;
  double run_, rows_of_group_, rows_of_thread_;
  double groups_ = 1, splits_ = 1, tiles_in_turn_ = 1, rounds_ = 1;
  Usage usage_;
};

}  // namespace

Usages reduction_usage(const Problem& problem, const Config& config) {
  return ReductionCounter(problem, config).count();
}

}  // namespace tfc::compiler
