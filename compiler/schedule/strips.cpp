// Elementwise work on a GPU, where a thread takes the same few columns in several rows. Those share their divisions,
// what is broadcast down the columns, and in a stencil many loads. In `x[1:-1] - x[:-2] + x[2:]`, a strip of 4 rows
// makes 6 loads in place of 12.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/schedule/families.h"
#include "compiler/schedule/sweep.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct StripLayout {
  int threads, vector, rows;
};
constexpr const char* strip_knobs[] = {"threads", "vector", "rows"};

/// The elements, as [planes, rows, columns]. A strip stays within its plane.
struct Planes {
  explicit Planes(const Problem& problem) : columns(*problem.pattern.inner_axis(problem.cluster.columns)) {
    const Size all_rows = floor_div(problem.cluster.columns, columns);
    rows = problem.pattern.inner_axis(all_rows, columns).value_or(all_rows);
    count = rows == all_rows ? 1 : floor_div(all_rows, rows);
  }

  Size count, rows, columns;
};

Configs strip_candidates(const Problem& problem) {
  if (!problem.target.is_gpu || !problem.pattern.inner_axis(problem.cluster.columns)) return {};
  const Planes planes(problem);
  const bool has_few_rows = planes.rows.is_constant() && planes.rows.constant() <= longest_short_axis;
  std::vector<int> vectors{1, 2, 4, 8};
  if (std::ranges::count(problem.pattern.short_axes(1, 3), 3) > 0) vectors.push_back(3);
  Configs all;
  for (const int vector : vectors) {
    if (!divides(vector, planes.columns)) continue;
    for (const int rows : has_few_rows ? std::vector{std::max(static_cast<int>(planes.rows.constant()), 1)}
                                       : powers_of_two(1, std::min(16 / vector, 8)))
      all.push_back(Config::of(strips_family, StripLayout{256, vector, rows}));
  }
  return all;
}

Usages strip_usage(const Problem& problem, const Config& config) {
  const auto layout = config.as<StripLayout>();
  const AccessPattern& pattern = problem.pattern;
  const Planes planes(problem);
  const double columns = std::max(pattern.number(planes.columns), 1.0),
               rows = std::max(pattern.number(planes.rows), 1.0);
  const double vector = layout.vector, lanes = problem.target.subgroup_size;
  const double lanes_across = std::min(lanes, columns / vector);
  Usage usage = traffic(pattern, problem.target,
                        {.lanes = {{vector, lanes_across}, {columns * layout.rows, lanes / lanes_across}},
                         .own = {{1, vector}, {columns, 1.0 * layout.rows}},
                         .tile = {{1, std::min(columns, vector * layout.threads)}, {columns, 1.0 * layout.rows}},
                         .counted = {columns, columns * rows}});
  constexpr double division_cost = 8;
  usage.instructions += division_cost * (planes.count == 1 ? 1 : 2);
  const double strips = pattern.columns / (rows * columns) * std::ceil(rows / layout.rows) * columns / vector;
  usage.groups = std::ceil(strips / layout.threads);
  usage.threads = layout.threads;
  return {usage};
}

Launches emit_strips(const Problem& problem, const Config& config) {
  const auto layout = config.as<StripLayout>();
  const Cluster& cluster = problem.cluster;
  const Planes planes(problem);
  const Size &rows = planes.rows, &columns = planes.columns;
  const int64_t vector = layout.vector, strip = layout.rows;
  const Sizes grid{planes.count, ceil_div(rows, strip), floor_div(columns, vector)};
  const Size count = product(grid), groups = ceil_div(count, layout.threads);

  ElementEmitter e(problem.context, layout.threads, cluster.ops());
  const Point own = e.bounded(e.group(groups) * layout.threads + e.thread(), count);
  e.b.when(own.mask, [&] {
    // As symbols of their own, they cannot merge back into one index that must be divided again.
    Sizes index = unflatten(own.index, grid);
    for (size_t axis = 0; axis < grid.size(); ++axis) index[axis] = e.index_here(index[axis], grid[axis]);
    const auto emit_rows = [&](const Size& first, int64_t height) {
      const Size top = index[0] * rows + e.trusted(first, rows - height + 1).index;
      Points points;
      for (int64_t k = 0; k < height * vector; ++k)
        points.push_back({(top + k / vector) * columns + index[2] * vector + k % vector, no_value});
      emit_items(e, cluster, points);
      return Values{};
    };
    const Size first = index[1] * strip;
    const auto whole = [&] { return emit_rows(first, strip); };
    const auto rest = [&] {
      return e.repeat(rows - first, {}, [&](const Size& i, const Values&) { return emit_rows(first + i, 1); }, 1);
    };
    if (divides(strip, rows)) {
      whole();
    } else {
      e.b.cond(e.less(first + strip, rows + 1), whole, rest);
    }
  });
  return one_launch(e.finish(groups, fmt::format("pointwise: strips of {} rows", strip)));
}

}  // namespace

const Family strips_family{"strips", strip_knobs, strip_candidates, strip_usage, emit_strips};

}  // namespace tfc::compiler
