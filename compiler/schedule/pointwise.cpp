#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "compiler/schedule/access_pattern.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Beyond this, an element's own work hides the cost of its loop, and more copies of it only take time to compile.
constexpr int64_t most_unrolled_instructions = 48;

int vectors_per_thread(const AccessPattern& pattern, int64_t work) {
  if (work <= most_unrolled_instructions) return static_cast<int>(tuned("pointwise_unroll", 2));
  // With next to nothing to read, as in drawing random numbers, a thread's start is a share of its time worth
  // spreading.
  const bool only_computes = pattern.footprint() <= 64 && work <= 400;
  return only_computes ? 4 : 1;
}

/// Reads that are shifted or strided gain nothing from wide accesses. So a thread takes one column of a few rows, which
/// share their divisions and often their loads.
Launch in_strips_on_gpu(const Context& context, const Cluster& cluster, const AccessPattern& pattern,
                        const Size& columns) {
  const Size all_rows = floor_div(cluster.columns, columns);
  const Size rows = pattern.inner_axis(all_rows, columns).value_or(all_rows);
  const int vector = divides(pattern.short_axis(), columns) ? pattern.short_axis() : 1;
  const int64_t strip = rows.is_constant() && rows.constant() <= longest_short_axis
                            ? rows.constant()
                            : power_of_two(tuned("strip_instructions", 600) / (pattern.work() * vector + 1), 1,
                                           static_cast<int>(tuned("strip_rows", 4)));
  const int threads = static_cast<int>(tuned("strip_threads", 256));
  const Sizes grid{rows == all_rows ? 1 : floor_div(all_rows, rows), ceil_div(rows, strip), floor_div(columns, vector)};
  const Size count = product(grid), groups = ceil_div(count, threads);

  Evaluator e(context, threads, cluster.ops());
  const Point own = e.bounded(e.group(groups) * threads + e.thread(), count);
  e.b.when(own.mask, [&] {
    // As symbols of their own, they cannot merge back into one index that must be divided again.
    Sizes index = unflatten(own.index, grid);
    for (size_t axis = 0; axis < grid.size(); ++axis) index[axis] = e.index_here(index[axis], grid[axis]);
    const auto emit_rows = [&](const Size& first, int64_t height) {
      const Size top = index[0] * rows + e.trusted(first, rows - height + 1).index;
      Points points;
      for (int64_t k = 0; k < height * vector; ++k)
        points.push_back({(top + k / vector) * columns + index[2] * vector + k % vector, no_value});
      e.confined([&] { emit_items(e, cluster, points); });
      return Values{};
    };
    const Size first = index[1] * strip;
    const auto whole = [&] { return emit_rows(first, strip); };
    const auto rest = [&] {
      return e.repeat(rows - first, {}, [&](const Size& i, const Values&) { return emit_rows(first + i, 1); }, 1);
    };
    divides(strip, rows) ? whole() : e.b.cond(e.less(first + strip, rows + 1), whole, rest);
  });
  return e.finish(groups, fmt::format("pointwise: strips of {} rows", strip));
}

Launch on_gpu(const Context& context, const Cluster& cluster, const AccessPattern& pattern) {
  const Size& count = cluster.columns;
  const int64_t elements = context.graph.typical(count), work = pattern.work();
  const bool fills_device = elements >= int64_t{context.target.processors} * 1024;
  int vector = pattern.short_axis();
  if (fills_device && work * std::lcm(vector, pattern.wide_elements()) <= 2400)
    vector = std::lcm(vector, pattern.wide_elements());
  if (const std::optional<Size> columns = pattern.inner_axis(count);
      columns && fills_device && context.graph.typical(*columns) >= 32 && pattern.reads_off_vectors(vector))
    return in_strips_on_gpu(context, cluster, pattern, *columns);
  const int unroll = fills_device && vector <= 4 ? vectors_per_thread(pattern, work) : 1;
  // A lone vector's position has no index to carry a mask, so no thread may be idle beside it.
  const int threads = count == vector ? 1 : fills_device ? static_cast<int>(tuned("pointwise_threads", 256)) : 128;

  Evaluator e(context, threads, cluster.ops());
  const int64_t tile = int64_t{threads} * vector * unroll;
  const Size groups = ceil_div(count, tile);
  sweep(e, {count, e.group(groups) * tile, tile, e.thread(), threads, vector, unroll},
        [&](const Points& points) { emit_items(e, cluster, points); });
  return e.finish(groups, fmt::format("pointwise: {} elements a thread", vector * unroll));
}

/// Where indices are divided by the length of a row, the loops go row by row, which leaves no division in them.
Launch on_cpu(const Context& context, const Cluster& cluster, const AccessPattern& pattern) {
  const int lanes = context.target.subgroup_size;
  int vector = pattern.short_axis();
  const Size columns = pattern.inner_axis(cluster.columns).value_or(cluster.columns);
  const Size rows = columns == cluster.columns ? 1 : floor_div(cluster.columns, columns);
  if (rows != 1 && !divides(vector, columns)) vector = 1;
  const int64_t length = context.graph.typical(columns);
  const int64_t work = pattern.work();
  // Middling work is mostly a chain of steps that wait for each other, and several such chains can run side by side.
  const int copies = work <= most_unrolled_instructions ? 2
                     : cluster.cost() > 2 * work        ? 1
                     : work <= 160                      ? 4
                     : work <= 400                      ? 2
                                                        : 1;
  const bool is_long = length >= int64_t{2} * copies * lanes && context.graph.typical(cluster.columns) >= 1 << 12;
  const int unroll = vector == 1 && is_long ? copies : 1;
  const int64_t chunk = int64_t{power_of_two((1 << 17) / cluster.cost(), 2 * lanes, 1 << 13)} * vector;

  Evaluator e(context, lanes, cluster.ops());
  const auto run_row = [&](const Size& row, const Size& begin, const Size& count) {
    sweep(e, {columns, begin, count, e.thread(), lanes, vector, unroll, !cluster.may_work_in_place},
          [&](const Points& points) { emit_items(e, cluster, in_row(e, {row, no_value}, columns, points)); });
  };
  if (rows == 1 || length > chunk) {
    const Size chunks = ceil_div(columns, chunk), groups = rows * chunks;
    const Sizes index = unflatten(e.group(groups), Sizes{rows, chunks});
    run_row(e.trusted(index[0], rows).index, index[1] * chunk, chunk);
    return e.finish(groups, "pointwise");
  }
  const int64_t each = power_of_two(chunk / std::max<int64_t>(length, 1), 1, 1 << 13);
  const Size groups = ceil_div(rows, each), first = e.group(groups) * each;
  for_each(e, min(rows - first, each), [&](const Size& i) { run_row(e.trusted(first + i, rows).index, 0, columns); });
  return e.finish(groups, "pointwise: row by row");
}

}  // namespace

Launch schedule_pointwise(const Context& context, const Cluster& cluster) {
  if (cluster.columns.range().max <= 1) {
    Evaluator e(context, 1, cluster.ops());
    if (cluster.columns != 0) emit_items(e, cluster, {{0, no_value}});
    return e.finish(cluster.columns, "pointwise: one thread");
  }
  const AccessPattern pattern(context, cluster);
  return context.target.is_gpu ? on_gpu(context, cluster, pattern) : on_cpu(context, cluster, pattern);
}

}  // namespace tfc::compiler
