// Elementwise work, in the order of its results. A GPU's thread takes a few vectors of neighbours. A CPU's group goes
// through a chunk of elements, and row by row where that leaves no division in its loop.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/schedule/families.h"
#include "compiler/schedule/sweep.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct PointwiseLayout {
  int threads = 1;
  int vector = 1, unroll = 1;  ///< As in a Sweep.
  int by_rows = 0;  ///< Whether a CPU loops over the rows of AccessPattern::inner_axis, and not over flat elements.
};
constexpr const char* pointwise_knobs[] = {"threads", "vector", "unroll", "by_rows"};

Configs pointwise_on_gpu(const Problem& problem) {
  const AccessPattern& pattern = problem.pattern;
  int narrowest = 4;
  for (const MemoryAccess& access : pattern.accesses) narrowest = std::min(narrowest, access.element_bytes);
  // A thread that takes a short axis whole has constant indices along it, and needs no division to find them.
  std::vector<int> vectors;
  for (const int whole : joined(pattern.short_axes(1, longest_short_axis), {1}))
    for (const int wide : powers_of_two(1, 1.0 * widest_access_bytes / std::max(narrowest, 2)))
      if (std::ranges::count(vectors, std::lcm(whole, wide)) == 0) vectors.push_back(std::lcm(whole, wide));

  Configs all;
  for (const int vector : vectors) {
    for (const int threads : {256, 128})
      for (const int unroll : powers_of_two(1, std::clamp(16 / vector, 1, 4)))
        all.push_back(Config::of(pointwise_family, PointwiseLayout{threads, vector, unroll}));
  }
  return all;
}

Configs pointwise_on_cpu(const Problem& problem) {
  const int lanes = problem.target.subgroup_size;
  const std::optional<Size> row = problem.pattern.inner_axis(problem.cluster.columns);
  // Unrolling lets long chains of steps run side by side. Light work waits for memory, which prefers a steady stream.
  constexpr int64_t light_work = 32;
  const int most_unroll = problem.cluster.cost() <= light_work ? 2 : 4;
  Configs all;
  for (const int by_rows : {1, 0}) {
    if (by_rows && !row) continue;
    for (const int vector : joined({1}, problem.pattern.short_axes(1, 16))) {
      if (by_rows && (!divides(vector, *row) || *row == vector)) continue;
      for (const int unroll : powers_of_two(1, vector == 1 ? most_unroll : 1))
        all.push_back(Config::of(pointwise_family, PointwiseLayout{lanes, vector, unroll, by_rows}));
    }
  }
  return all;
}

Configs pointwise_candidates(const Problem& problem) {
  if (problem.cluster.columns.range().max <= 1) return {Config::of(pointwise_family, PointwiseLayout{})};
  return problem.target.is_gpu ? pointwise_on_gpu(problem) : pointwise_on_cpu(problem);
}

/// Whether neighbouring rows of this length read from the same cache lines, as the three planes of a picture do when
/// its pixels are stored whole.
bool rows_share_lines(const Problem& problem, const Size& columns) {
  const AccessPattern& pattern = problem.pattern;
  const auto row_axis = std::ranges::find(pattern.axes, columns, &Axis::unit);
  if (row_axis == pattern.axes.end()) return false;
  return std::ranges::any_of(pattern.accesses, [&](const MemoryAccess& access) {
    const double along_row = access.strides[0];
    const double between_rows = access.strides[row_axis - pattern.axes.begin()];
    const bool is_interleaved = between_rows > 0 && between_rows < along_row;
    return is_interleaved && between_rows * access.element_bytes < problem.target.machine.line_bytes;
  });
}

/// How a CPU's groups share the elements: each takes a chunk of one row, or several whole rows.
struct Chunks {
  Chunks(const Problem& problem, const PointwiseLayout& layout)
      : columns(layout.by_rows ? *problem.pattern.inner_axis(problem.cluster.columns) : problem.cluster.columns),
        rows(layout.by_rows ? floor_div(problem.cluster.columns, columns) : 1) {
    // Long enough to hide the start of a group, and short enough to even out the threads.
    constexpr int64_t instructions = 1 << 17, most_elements = 1 << 13;
    const int64_t elements = std::max<int64_t>(instructions / problem.cluster.cost(), int64_t{2} * layout.threads);
    length = int64_t{power_of_two(elements, layout.threads * layout.unroll, most_elements)} * layout.vector;
    const int64_t typical = std::max<int64_t>(problem.graph.typical(columns), 1);
    if (rows != 1 && typical <= length) whole_rows = power_of_two(length / typical, 1, most_elements);
  }

  Size columns, rows;
  int64_t length;          ///< The elements of a chunk.
  int64_t whole_rows = 0;  ///< Of one group, or 0 if a group takes a chunk of one row.
};

Usages pointwise_usage(const Problem& problem, const Config& config) {
  const auto layout = config.as<PointwiseLayout>();
  const AccessPattern& pattern = problem.pattern;
  const double vector = layout.vector, across = layout.threads * vector, round = across * layout.unroll;
  const bool wraps = !layout.by_rows;
  const double lanes = std::min(layout.threads, problem.target.subgroup_size);
  Tiling tiling{.lanes = {{vector, lanes, wraps}}, .own = {{1, vector, wraps}, {across, 1.0 * layout.unroll, wraps}}};
  double groups = std::ceil(pattern.columns / round);
  if (!problem.target.is_gpu) {
    const Chunks chunks(problem, layout);
    const double columns = std::max(pattern.number(chunks.columns), 1.0), rows = pattern.columns / columns;
    const double length = std::min(columns, static_cast<double>(chunks.length));
    const double in_turn = std::clamp(static_cast<double>(chunks.whole_rows), 1.0, std::max(rows, 1.0));
    tiling.lanes[0].count = std::min(lanes, std::ceil(columns / vector));
    // The last rounds are not unrolled.
    tiling.loops = {{round, std::max(std::ceil(length / across) / layout.unroll, 1.0), wraps}, {columns, in_turn}};
    tiling.tile = {{1, length, wraps}, {columns, in_turn}};
    tiling.counted = {columns};
    groups = std::ceil(columns / length) * std::ceil(rows / in_turn);
  }
  Usage usage = traffic(pattern, problem.target, tiling);
  usage.groups = groups;
  usage.threads = layout.threads;
  return {usage};
}

Launch write_for_gpu(const Problem& problem, const PointwiseLayout& layout) {
  const Cluster& cluster = problem.cluster;
  ElementEmitter e(problem.context, layout.threads, cluster.ops());
  const int64_t tile = int64_t{layout.threads} * layout.vector * layout.unroll;
  const Size groups = ceil_div(cluster.columns, tile);
  sweep(e, {cluster.columns, e.group(groups) * tile, tile, e.thread(), layout.threads, layout.vector, layout.unroll},
        [&](const Points& points) { emit_items(e, cluster, points); });
  return e.finish(groups, fmt::format("pointwise: {} elements a thread", layout.vector * layout.unroll));
}

Launch write_for_cpu(const Problem& problem, const PointwiseLayout& layout) {
  const Cluster& cluster = problem.cluster;
  const Chunks chunks(problem, layout);
  const Size &rows = chunks.rows, &columns = chunks.columns;
  ElementEmitter e(problem.context, layout.threads, cluster.ops());
  const auto run_row = [&](const Size& row, const Size& begin, const Size& count) {
    sweep(e,
          {columns, begin, count, e.thread(), layout.threads, layout.vector, layout.unroll, !cluster.may_work_in_place},
          [&](const Points& points) { emit_items(e, cluster, in_row(e, {row, no_value}, columns, points)); });
  };
  if (chunks.whole_rows == 0) {
    // A thread runs neighbouring groups in turn. If those take the same chunk of each row, the lines that the rows
    // share come from memory once.
    const bool across_rows = layout.by_rows && rows_share_lines(problem, columns);
    const Size chunks_per_row = ceil_div(columns, chunks.length);
    const Sizes grid = across_rows ? Sizes{chunks_per_row, rows} : Sizes{rows, chunks_per_row};
    const Sizes index = unflatten(e.group(product(grid)), grid);
    const Size& row = index[across_rows ? 1 : 0];
    const Size& chunk = index[across_rows ? 0 : 1];
    run_row(e.trusted(row, rows).index, chunk * chunks.length, chunks.length);
    return e.finish(product(grid), across_rows ? "pointwise: a chunk of each row in turn" : "pointwise");
  }
  const Size groups = ceil_div(rows, chunks.whole_rows), first = e.group(groups) * chunks.whole_rows;
  for_each(e, min(rows - first, chunks.whole_rows),
           [&](const Size& i) { run_row(e.trusted(first + i, rows).index, 0, columns); });
  return e.finish(groups, "pointwise: row by row");
}

Launches emit_pointwise(const Problem& problem, const Config& config) {
  const Cluster& cluster = problem.cluster;
  if (cluster.columns.range().max > 1) {
    const auto layout = config.as<PointwiseLayout>();
    return one_launch(problem.target.is_gpu ? write_for_gpu(problem, layout) : write_for_cpu(problem, layout));
  }
  ElementEmitter e(problem.context, 1, cluster.ops());
  if (cluster.columns != 0) emit_items(e, cluster, {{0, no_value}});
  return one_launch(e.finish(cluster.columns, "pointwise: one thread"));
}

}  // namespace

const Family pointwise_family{"pointwise", pointwise_knobs, pointwise_candidates, pointwise_usage, emit_pointwise};

}  // namespace tfc::compiler
