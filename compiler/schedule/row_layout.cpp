#include "compiler/schedule/row_layout.h"

#include <algorithm>

#include "compiler/schedule/access_pattern.h"
#include "runtime/driver.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class LayoutChooser {
 public:
  LayoutChooser(const Context& context, const Cluster& cluster)
      : context_(context),
        graph_(context.graph),
        cluster_(cluster),
        pattern_(context, cluster),
        is_ranged_(has_range(graph_, cluster)),
        sums_columns_(!reductions_of(graph_, cluster, -1, Item::Level::column).empty()),
        rows_(std::max<int64_t>(graph_.typical(cluster.rows), 1)),
        columns_(std::max<int64_t>(graph_.typical(cluster.columns), 1)),
        work_(pattern_.work()) {
    // Ranges are taken to share out what there is to read.
    if (is_ranged_)
      columns_ = std::clamp<int64_t>(pattern_.footprint() / rows_, std::min<int64_t>(columns_, 16), columns_);
    for (Value fold : reductions_of(graph_, cluster)) values_ += graph_[fold].results;
  }

  RowLayout choose() {
    layout_.run = cluster_.rows;
    if (const std::optional<Size> run = cluster_.nested_axis()) {
      around_nested(*run);
    } else if (const std::optional<Size> table = small_table()) {
      through_runs(*table);
    } else {
      lay_out_freely();
    }
    if (cluster_.phases() == 1 && !is_ranged_ && !sums_columns_ && !layout_.is_batched && layout_.runs_in_turn == 1)
      split();
    return layout_;
  }

 private:
  void lay_out_freely() {
    if (const int length = pattern_.short_axis(cluster_.columns); divides(length, cluster_.rows) && !sums_columns_)
      layout_.row_vector = length;
    layout_.is_across = sums_columns_ || goes_across();
    if (context_.target.is_gpu) {
      layout_.is_across ? across_on_gpu() : down_on_gpu();
    } else {
      layout_.is_across ? across_on_cpu() : down_on_cpu();
    }
  }

  /// Where each of many vectors meets all rows of a table, as in distances to centres: how many rows that has.
  std::optional<Size> small_table() const {
    const Size& columns = cluster_.columns;
    if (is_ranged_ || sums_columns_ || !columns.is_constant() || columns_ < 2 || columns_ > 64 ||
        columns_ * work_ > 4000)
      return std::nullopt;
    const std::optional<Size> run = pattern_.inner_axis(cluster_.rows, columns);
    if (!run || graph_.typical(*run) < context_.target.subgroup_size / 2 || rows_ < 64 * graph_.typical(*run))
      return std::nullopt;
    const bool is_shared = pattern_.cost_of_step(columns, *run * columns) == 0 && pattern_.cost_of_step(columns) > 0;
    return is_shared ? run : std::nullopt;
  }

  /// A thread keeps one row of the table in registers.
  void through_runs(const Size& run) {
    RowLayout& l = layout_;
    const int lanes = context_.target.subgroup_size;
    l.is_across = false;
    l.run = run;
    l.threads = context_.target.is_gpu ? power_of_two(graph_.typical(run), lanes, 128) : lanes;
    l.unroll = static_cast<int>(columns_);
    const int64_t busy = context_.target.is_gpu ? 2 * resident_threads() : context_.target.processors * lanes;
    l.runs_in_turn = power_of_two(rows_ / busy, 2, 64);
    if (context_.target.is_gpu && columns_ <= 32) l.resident = 1024;
  }

  /// Each subgroup spans a run of rows, so that its lanes need the same nested totals at the same time.
  void around_nested(const Size& run) {
    RowLayout& l = layout_;
    const int lanes = context_.target.subgroup_size;
    const int64_t length = graph_.typical(run);
    l.is_across = false;
    l.run = run;
    if (context_.target.is_gpu) {
      for (int vector : {2, 4})
        if (divides(vector, run) && length > lanes * vector / 2) l.row_vector = vector;
      l.sharers = power_of_two(columns_ / 8, 1, static_cast<int>(tuned("nested_sharers", 4)));
      if (length <= int64_t{2} * lanes * l.row_vector) l.resident = static_cast<int>(tuned("nested_resident", 768));
    }
    l.threads = lanes * l.sharers;
    l.row_unroll = static_cast<int>(std::min<int64_t>((length - 1) / (int64_t{lanes} * l.row_vector) + 1, 16));
    l.unroll = context_.target.is_gpu ? std::max(static_cast<int>(tuned("nested_unroll", 4)) / l.row_unroll, 1) : 1;
  }

  /// Its position has no index to carry a mask, so every thread of a group must work on it.
  bool has_lone_row() const { return cluster_.rows == layout_.row_vector; }

  /// Rows so short that combining the lanes and finishing the row would take longer than going through it.
  bool suits_batches() const {
    return !context_.target.is_gpu && cluster_.phases() == 1 && !sums_columns_ && layout_.row_vector == 1 &&
           columns_ <= 512 && rows_ >= 256;
  }

  /// A CPU takes short rows apart in registers if they lie side by side, and otherwise must gather their elements.
  int longest_row_of_a_thread() const {
    const int lanes = context_.target.subgroup_size;
    if (context_.target.is_gpu) return 4;
    if (!suits_batches()) return 2 * lanes;
    return pattern_.is_regular() ? lanes : lanes / 2 - 1;
  }

  bool goes_across() const {
    const int lanes = context_.target.subgroup_size;
    if (has_lone_row()) return true;
    if (rows_ < int64_t{lanes} / 2 * layout_.row_vector && columns_ > rows_) return true;
    if (columns_ <= longest_row_of_a_thread() && !is_ranged_) return false;
    return pattern_.cost_of_step(1) <= pattern_.cost_of_step(cluster_.columns * layout_.row_vector, 1);
  }

  /// Rows must start on a whole vector.
  bool allows_vector(int vector) const {
    return !is_ranged_ && (cluster_.rows == 1 || divides(vector, cluster_.columns));
  }
  int unroll_for_work() const {
    return work_ * layout_.row_vector <= 32 ? 4 : work_ * layout_.row_vector <= 96 ? 2 : 1;
  }
  int64_t resident_threads() const { return int64_t{context_.target.processors} * 1024; }

  void keep_within_runs(int shortest) {
    const std::optional<Size> run = pattern_.inner_axis(cluster_.rows, cluster_.columns);
    if (run && graph_.typical(*run) >= shortest && divides(layout_.row_vector, *run)) layout_.run = *run;
  }

  void across_on_gpu() {
    RowLayout& l = layout_;
    const int wide = pattern_.wide_elements();
    for (int vector : {2, wide / 2, wide})
      if (allows_vector(vector) && columns_ >= int64_t{8} * vector && work_ * vector <= 1200) l.vector = vector;
    const int64_t vectors = (columns_ + l.vector - 1) / l.vector;
    const bool is_kept = cluster_.phases() > 1;
    l.sharers = power_of_two(vectors / tuned("row_vectors", is_kept ? 2 : 4), 2, is_kept ? 1024 : 256);
    // With narrow accesses a thread needs more of them, which also spares a short row its barriers.
    l.sharers = std::max(l.sharers / std::max(4 / l.vector, 1), std::min(l.sharers, context_.target.subgroup_size));
    while (rows_ * l.sharers < resident_threads() && l.sharers < std::min<int64_t>(vectors, tuned("row_threads", 512)))
      l.sharers *= 2;
    if (has_lone_row()) l.sharers = std::max(l.sharers, context_.target.subgroup_size);
    // Each row that a group works on at once needs column totals of its own.
    const int fewest = 128 / (sums_columns_ ? power_of_two(cluster_.columns.range().max / 512, 1, 4) : 1);
    l.threads = has_lone_row() ? l.sharers : std::max(l.sharers, fewest);
    // A row that fits one round stays in registers from one pass to the next.
    const int64_t rounds = ceil_div(floor_div(cluster_.columns, l.vector), l.sharers).range().max;
    l.unroll = rounds <= 8 && (is_kept || rounds <= unroll_for_work()) ? static_cast<int>(std::max<int64_t>(rounds, 1))
                                                                       : unroll_for_work();
  }

  void down_on_gpu() {
    RowLayout& l = layout_;
    keep_within_runs(32);
    const int64_t run = graph_.typical(l.run);
    const bool is_all_pairs = rows_ * columns_ > 64 * pattern_.footprint() && !is_ranged_;
    l.is_compute_bound = is_all_pairs;
    const int wide = std::min(pattern_.wide_elements(), 4);
    if (l.row_vector == 1 && !is_all_pairs && divides(wide, l.run) && run >= int64_t{16} * wide &&
        rows_ * columns_ > 16 * resident_threads() &&
        pattern_.cost_of_step(cluster_.columns, 1) <= pattern_.cost_of_step(1) &&
        (!is_ranged_ || l.run != cluster_.rows))
      l.row_vector = wide;
    if (is_all_pairs && rows_ >= 4096 && work_ <= 400)
      l.row_unroll = static_cast<int>(tuned("pair_rows", values_ * l.row_vector <= 4 ? 4 : 2));
    const int side_by_side = power_of_two(run / l.row_vector, 8, 32);
    const int64_t busy = rows_ / (int64_t{l.row_vector} * l.row_unroll);
    const int most = static_cast<int>(tuned("column_threads", 512)) / side_by_side;
    while (busy * l.sharers < resident_threads() && l.sharers < most && columns_ >= int64_t{8} * l.sharers)
      l.sharers *= 2;
    if (is_ranged_ && columns_ >= 32) l.sharers = std::max(l.sharers, 4);
    l.threads =
        std::max(side_by_side * l.sharers, l.run == cluster_.rows ? 128 : power_of_two(run / l.row_vector, 32, 128));
    l.unroll = columns_in_one_round().value_or(is_all_pairs  ? static_cast<int>(tuned("pair_unroll", 2))
                                               : work_ <= 64 ? 4
                                                             : 1);
  }

  std::optional<int> columns_in_one_round() const {
    const Size& columns = cluster_.columns;
    const bool is_short =
        !is_ranged_ && columns.is_constant() && columns.constant() <= 16 && columns.constant() * work_ <= 1500;
    return is_short && layout_.sharers == 1 ? std::optional(std::max(1, static_cast<int>(columns.constant())))
                                            : std::nullopt;
  }

  void across_on_cpu() {
    RowLayout& l = layout_;
    l.threads = l.sharers = context_.target.subgroup_size;
    l.is_batched = suits_batches();
    if (const int length = pattern_.short_axis(); allows_vector(length)) l.vector = length;
    l.unroll = l.vector > 1 ? 1 : std::min<int>(unroll_for_work(), power_of_two(columns_ / l.threads / 2, 1, 4));
    // Maths functions run best side by side, so a long row takes four vectors at a time.
    if (l.vector == 1 && work_ <= 400 && columns_ >= 16 * l.threads && rows_ * columns_ >= 1 << 16) l.unroll = 4;
    if (const int64_t vectors = columns_ / l.threads;
        l.vector == 1 && cluster_.columns.is_constant() && !is_ranged_ && vectors <= 8 && vectors * work_ <= 600)
      l.unroll = static_cast<int>(std::max<int64_t>(vectors, 1));
  }

  void down_on_cpu() {
    RowLayout& l = layout_;
    const int lanes = l.threads = context_.target.subgroup_size;
    keep_within_runs(lanes / 2 + 1);
    if (const auto columns = columns_in_one_round()) {
      l.unroll = *columns;
      return;
    }
    const int64_t registers = context_.target.registers / 2 / (int64_t{values_} * l.row_vector);
    const int64_t vectors = std::min(
        {registers, graph_.typical(l.run) / (int64_t{lanes} * l.row_vector), 256 / std::max<int64_t>(work_, 1)});
    if (!is_ranged_ || l.run != cluster_.rows) l.row_unroll = power_of_two(vectors / 2 + 1, 1, 16);
  }

  void split() {
    const RowLayout& l = layout_;
    const bool is_gpu = context_.target.is_gpu;
    const int64_t wanted = is_gpu ? resident_threads() *
                                        tuned("split_waves", cluster_.stores.size() > size_t{1} * values_ ? 32 : 2) /
                                        l.threads
                                  : context_.target.processors;
    const int64_t round = int64_t{l.sharers} * l.vector * l.unroll;
    const int64_t shortest = is_gpu ? 2 * round : std::max<int64_t>((1 << 17) / (work_ + 1) / l.rows_of_group(), 64);
    const Size tiles = max(ceil_div(cluster_.rows, l.rows_of_group()), 1);
    Size most = floor_div(wanted, tiles);
    // Each tile of a split needs a counter, and short runs make many more tiles than their rows would fill.
    if (is_gpu && (l.run != cluster_.rows || wanted / 2 > rt::counter_count)) {
      const Size runs = l.run == cluster_.rows ? 1 : floor_div(cluster_.rows, l.run);
      const Size counters = max(runs * ceil_div(l.run, l.rows_of_group()), 1);
      if (counters.range().max > rt::counter_count) most = min(most, floor_div(rt::counter_count, counters) * wanted);
    }
    layout_.splits = max(min(most, floor_div(cluster_.columns, shortest)), 1);
  }

  const Context& context_;
  const Graph& graph_;
  const Cluster& cluster_;
  AccessPattern pattern_;
  bool is_ranged_, sums_columns_;
  int64_t rows_, columns_, work_;
  int values_ = 0;
  RowLayout layout_;
};

}  // namespace

RowLayout lay_out_rows(const Context& context, const Cluster& cluster) {
  return LayoutChooser(context, cluster).choose();
}

bool has_range(const Graph& graph, const Cluster& cluster) {
  const Values folds = reductions_of(graph, cluster);
  return !folds.empty() && is_ranged(graph[folds[0]]);
}

Values reductions_of(const Graph& graph, const Cluster& cluster, int phase, Item::Level level) {
  Values folds;
  for (const Item& item : cluster.items)
    if (graph[item.op].op == Op::reduce && item.level == level && (phase < 0 || item.phase == phase))
      folds.push_back(item.op);
  return folds;
}

}  // namespace tfc::compiler
