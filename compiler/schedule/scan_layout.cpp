// The layouts that a scan may have, and what each uses.

#include "compiler/schedule/scan_layout.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/families.h"
#include "compiler/schedule/staged_tile.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// How far apart the elements of one row lie.
Size element_stride_of(const Problem& problem) { return elements_after_axis(problem.graph, problem.cluster.op()); }

/// Whether long rows lie side by side. A family whose lanes go along one row would then fetch each cache line many
/// times.
bool suits_chunks(const Problem& problem) {
  return element_stride_of(problem) != 1 && problem.cluster.rows != 1 && problem.cluster.columns.range().max > 16;
}

/// Rows must start on a whole vector.
std::vector<int> scan_vectors(const Problem& problem) {
  const Cluster& cluster = problem.cluster;
  std::vector<int> vectors{1};
  if (!problem.target.is_gpu || element_stride_of(problem) != 1) return vectors;
  for (const int vector : {2, 4, 8}) {
    const bool is_aligned = cluster.rows == 1 || divides(vector, cluster.columns);
    if (is_aligned && cluster.columns != vector) vectors.push_back(vector);
  }
  return vectors;
}

class ScanCounter {
 public:
  ScanCounter(const Problem& problem, const ScanLayout& layout)
      : problem_(problem),
        pattern_(problem.pattern),
        layout_(layout),
        is_gpu_(problem.target.is_gpu),
        lanes_(std::min(layout.threads, problem.target.subgroup_size)),
        rows_(pattern_.rows),
        columns_(pattern_.columns),
        inner_(std::max(pattern_.number(element_stride_of(problem)), 1.0)),
        combine_(problem.cluster.items[0].survey.combiner_cost) {
    for (Value v : problem.graph.results(problem.cluster.op())) {
      bytes_ += size_of(problem.graph.dtype(v));
      words_ += std::max(size_of(problem.graph.dtype(v)) / 4, 1);
    }
  }

  Usages by_threads() const {
    const double run = std::max(pattern_.number(scan_run(problem_, layout_)), 1.0);
    Tiling tiling{
        .lanes = across_rows(std::min(lanes_, run)),
        .own = {{inner_, 1.0 * layout_.depth}, {(inner_ == 1 ? columns_ : 1) * layout_.threads, 1.0 * layout_.width}},
        .loops = {{inner_ * layout_.depth, std::ceil(columns_ / layout_.depth)}},
        .tile = joined(across_rows(std::min<double>(layout_.threads, run)), {{inner_, 1.0 * layout_.depth}}),
        .is_staged = layout_.staged != 0};
    Usage usage = counted(tiling, rows_ / run * std::ceil(run / (layout_.threads * layout_.width)));
    usage.chains = layout_.width * std::min(layout_.depth, 2);
    if (layout_.staged) {
      usage.group_bytes = layout_.threads * columns_ * StagedTile::bytes_per_element(pattern_) + 64;
      usage.steps = 6;
      usage.barriers = 2;
    }
    return {usage};
  }

  Usages by_subgroups() const {
    const double rounds = std::ceil(columns_ / (lanes_ * layout_.vector));
    Usage usage = counted(along_row(1, rounds), std::ceil(rows_ * lanes_ / layout_.threads));
    add_lane_scans(usage, rounds, 1);
    return {usage};
  }

  Usages by_tiles() const {
    const double length =
        is_gpu_ ? 1.0 * layout_.threads * layout_.vector * layout_.depth : std::min(columns_, 1.0 * cpu_scan_tile);
    const double in_a_row = std::ceil(columns_ / length),
                 rounds = std::ceil(length / (layout_.threads * layout_.vector));
    Usage usage = counted(is_gpu_ ? along_row(layout_.depth, 1) : along_row(1, rounds), rows_ * in_a_row);
    add_lane_scans(usage, rounds, is_gpu_ ? rounds : 1);
    if (!is_gpu_) {
      usage.instructions *= 1.3;  // For the pass that finds the tile's total.
      usage.waits += 500;
      return {usage};
    }
    // A ticket, the earlier tiles' states, and a launch that clears them.
    usage.waits += 4;
    usage.steps += 20;
    usage.barriers = 3;
    usage.instructions += 60 + layout_.vector * layout_.depth * combine_;
    usage.registers += layout_.vector * layout_.depth * (words_ - 1);
    usage.group_bytes = 2 * layout_.threads / lanes_ * bytes_ + 32 * words_;
    usage.last_waits = 3 + (scans_tiles_serially(problem_) ? in_a_row : 0);
    return {usage};
  }

  Usages by_chunks() const {
    const int whole_threads_per_row = layout_.threads / layout_.width;
    const double threads_per_row = whole_threads_per_row, round = threads_per_row * layout_.depth;
    const double tiles = std::ceil(rows_ / layout_.width);
    const double chunks = std::clamp(std::floor(layout_.groups / tiles), 1.0, std::ceil(columns_ / round));
    const double rounds = std::ceil(columns_ / chunks / round), side = std::min<double>(lanes_, layout_.width);
    Tiling tiling{.lanes = across_rows(std::min(side, rows_)),
                  .own = {{inner_, 1.0 * layout_.depth}},
                  .loops = {{inner_ * round, rounds}},
                  .tile = joined(across_rows(std::min<double>(layout_.width, rows_)), {{inner_, round}})};
    tiling.lanes.push_back({inner_ * layout_.depth, std::min(lanes_ / side, threads_per_row)});
    Usage scan = counted(tiling, tiles * chunks);

    // The first launch only loads.
    Usage totals = scan;
    double stored = 0;
    for (const MemoryAccess& access : pattern_.accesses) stored += access.is_store ? access.buffer_bytes : 0;
    const double share = 1 - stored / std::max(scan.bytes, 1.0);
    for (double* amount : {&totals.bytes, &totals.runs, &totals.cache_bytes, &totals.transactions, &totals.jumps})
      *amount *= share;

    if (threads_per_row > 1) {
      const double exchanges = rounds + 1;
      scan.instructions +=
          exchanges * threads_per_row * (2 * words_ + combine_ + 2) + rounds * layout_.depth * combine_;
      scan.transactions += exchanges * threads_per_row * words_;
      scan.steps += exchanges * (6 + threads_per_row / 2);
      scan.barriers = 2 * exchanges;
      totals.group_bytes = scan.group_bytes = layout_.threads * bytes_ + 16 * words_;
    }
    scan.waits += std::ceil(chunks / round);
    scan.instructions += chunks / threads_per_row * (3 * words_ + combine_);
    scan.cache_bytes += chunks / threads_per_row * lanes_ * bytes_;
    return chunks > 1 ? Usages{totals, scan} : Usages{scan};
  }

 private:
  /// Neighbouring lanes take neighbouring rows.
  std::vector<Span> across_rows(double count) const {
    const double within = std::min(count, inner_);
    return {{1, within}, {inner_ * columns_, count / within}};
  }

  Tiling along_row(double depth, double rounds) const {
    const double round = inner_ * layout_.vector * lanes_;
    return {.lanes = {{inner_ * layout_.vector, std::min(lanes_, std::ceil(columns_ / layout_.vector))}},
            .own = {{inner_, 1.0 * layout_.vector}, {round, depth}},
            .loops = {{round * depth, rounds}}};
  }

  Usage counted(Tiling tiling, double groups) const {
    tiling.counted = {inner_, inner_ * columns_};
    Usage usage = traffic(pattern_, problem_.target, tiling);
    usage.groups = groups;
    usage.threads = layout_.threads;
    return usage;
  }

  /// Adds `rounds` scans across a subgroup, of which `together` at a time are independent of each other.
  void add_lane_scans(Usage& usage, double rounds, double together) const {
    const double depth = std::log2(lanes_) + 2, each = depth * (2 * words_ + combine_) + layout_.vector * combine_;
    usage.instructions += rounds * each;
    usage.transactions += rounds * depth * words_;
    usage.steps += rounds / together * depth;
    usage.code += together * each;
  }

  const Problem& problem_;
  const AccessPattern& pattern_;
  ScanLayout layout_;
  bool is_gpu_;
  double lanes_, rows_, columns_, inner_, combine_;
  double bytes_ = 0, words_ = 0;  ///< Of one running total.
};

}  // namespace

Configs thread_scan_candidates(const Problem& problem) {
  const Cluster& cluster = problem.cluster;
  const AccessPattern& pattern = problem.pattern;
  const int lanes = problem.target.subgroup_size;
  const bool is_short = cluster.columns.is_constant() && pattern.columns <= (problem.target.is_gpu ? 64 : 16);
  const int whole = static_cast<int>(is_short ? pattern.columns : 0);
  Configs all;
  const auto add = [&](const ScanLayout& layout) { all.push_back(Config::of(thread_scan_family, layout)); };
  if (!problem.target.is_gpu) {
    for (const int width : powers_of_two(1, std::clamp(pattern.number(element_stride_of(problem)) / lanes, 1.0, 16.0)))
      add({.threads = lanes, .width = width});
    if (whole > 1) add({.threads = lanes, .depth = whole});
    return all;
  }
  for (const int threads : {lanes, 128}) {
    for (const int depth : {1, 4, 16, 32})
      if (!is_short || depth < whole) add({.threads = threads, .depth = depth});
    if (is_short) add({.threads = threads, .depth = whole});
  }
  if (is_short && element_stride_of(problem) == 1 && StagedTile::bytes_per_element(pattern) > 0)
    for (const int threads : {64, 128, 256}) add({.threads = threads, .depth = whole, .staged = 1});
  return all;
}

Configs subgroup_scan_candidates(const Problem& problem) {
  if (suits_chunks(problem)) return {};
  const int threads = problem.target.is_gpu ? 128 : problem.target.subgroup_size;
  Configs all;
  for (const int vector : scan_vectors(problem))
    all.push_back(Config::of(subgroup_scan_family, ScanLayout{threads, vector}));
  return all;
}

Configs tile_scan_candidates(const Problem& problem) {
  if (suits_chunks(problem) && problem.target.is_gpu) return {};
  // With shorter rows it could only lose to a `subgroup_scan`.
  const int64_t longest = problem.cluster.columns.range().max;
  if (!problem.target.is_gpu)
    return longest > cpu_scan_tile ? Configs{Config::of(tile_scan_family, ScanLayout{problem.target.subgroup_size})}
                                   : Configs{};
  Configs all;
  constexpr int threads = 256;
  for (const int vector : scan_vectors(problem))
    for (const int depth : {1, 2, 4, 8, 16})
      if (vector * depth <= 32 && longest > threads * vector * depth / 2)
        all.push_back(Config::of(tile_scan_family, ScanLayout{threads, vector, depth}));
  return all;
}

Configs chunk_scan_candidates(const Problem& problem) {
  const Cluster& cluster = problem.cluster;
  const TargetInfo& target = problem.target;
  if (!suits_chunks(problem)) return {};
  if (!target.is_gpu) {
    const ScanLayout layout{
        .threads = target.subgroup_size, .width = target.subgroup_size, .groups = target.processors};
    return {Config::of(chunk_scan_family, layout)};
  }
  std::vector<int> widths{32, 128};
  // A group as wide as a narrow matrix reads it without a gap, whatever the width.
  if (cluster.rows.is_constant() && problem.pattern.rows <= 512 &&
      std::ranges::count(widths, problem.pattern.rows) == 0)
    widths.push_back(static_cast<int>(problem.pattern.rows));
  Configs all;
  for (const int width : widths) {
    for (const int most_threads : {128, 512}) {
      const int threads = width * std::clamp(most_threads / width, 1, 32);
      if (most_threads > 128 && threads <= std::max(128, width)) continue;
      const int full = static_cast<int>(target.machine.resident_threads) / threads * target.processors;
      for (const int depth : {4, 8})
        for (const int groups : {1, full / 2, full})
          all.push_back(Config::of(chunk_scan_family,
                                   ScanLayout{.threads = threads, .depth = depth, .width = width, .groups = groups}));
    }
  }
  return all;
}

Usages scan_usage(const Problem& problem, const Config& config) {
  const ScanCounter counter(problem, config.as<ScanLayout>());
  if (config.family == &thread_scan_family) return counter.by_threads();
  if (config.family == &subgroup_scan_family) return counter.by_subgroups();
  return config.family == &tile_scan_family ? counter.by_tiles() : counter.by_chunks();
}

Size scan_run(const Problem& problem, const ScanLayout& layout) {
  const Size inner = element_stride_of(problem);
  const bool fills_half_a_group = inner != 1 && problem.graph.typical(inner) >= layout.threads / 2;
  return fills_half_a_group ? inner : problem.cluster.rows;
}

bool scans_tiles_serially(const Problem& problem) {
  const auto has_floats = [&](Value v) { return is_float(problem.graph.dtype(v)); };
  return !problem.target.is_gpu || (problem.context.deterministic &&
                                    std::ranges::any_of(problem.graph.results(problem.cluster.op()), has_floats));
}

Points scan_positions(ElementEmitter& e, const Cluster& cluster, const Point& row, const Points& columns) {
  const Size inner = elements_after_axis(e.graph, cluster.op());
  Points points;
  for (const Point& column : columns)
    points.push_back({(floor_div(row.index, inner) * cluster.columns + column.index) * inner + mod(row.index, inner),
                      e.both(row.mask, column.mask)});
  return points;
}

}  // namespace tfc::compiler
