// As in Goto and van de Geijn's "Anatomy of High-Performance Matrix Multiplication": slices of both operands are packed
// into the cache, where fused producers run once, and a tile of the result in registers takes one row and column after
// another.

#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include "compiler/schedule/families.h"
#include "compiler/schedule/product.h"
#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct Blocking {
  int rows, columns, depth;  ///< Of a group's tile, and of a packed slice.
  int register_rows, register_vectors;
};

constexpr const char* blocking_knobs[] = {"rows", "columns", "depth", "register_rows", "register_vectors"};

int64_t round_up(int64_t value, int64_t unit) { return (std::max<int64_t>(value, 1) + unit - 1) / unit * unit; }

/// The tile in registers takes three quarters of them, and a packed slice of each operand fits the second cache. Only
/// the depth changes how sums round, so the rest may follow the machine's cores.
Configs blocking_candidates(const Problem& problem) {
  constexpr int64_t most_depth = 256, most_rows = 264, most_columns = 256;
  const Graph& graph = problem.graph;
  const ProductSizes sizes(graph, problem.cluster.op());
  const int64_t lanes = problem.target.subgroup_size, m = graph.typical(sizes.m), n = graph.typical(sizes.n);
  const int registers = problem.target.registers / (size_of(sizes.accumulator) == 8 ? 2 : 1);
  const int vectors = static_cast<int>(std::min<int64_t>(registers / 8, round_up(n, lanes) / lanes));
  const int64_t highest = std::min((registers * 3 / 4) / vectors, 12), panels = round_up(m, highest) / highest;
  const int64_t height = round_up(m, panels) / panels;
  const int64_t depth = round_up(std::min(sizes.k.range().max, most_depth), lanes);
  // Larger tiles pack less, but every core needs some.
  int64_t down = round_up(m, most_rows) / most_rows, across = round_up(n, most_columns) / most_columns;
  const int64_t batch = std::max<int64_t>(graph.typical(sizes.batch), 1);
  Configs all;
  for (;; (m / down > n / across ? down : across) *= 2) {
    const int64_t rows = round_up(round_up(m, down) / down, height);
    const int64_t columns = round_up(round_up(n, across) / across, vectors * lanes);
    all.push_back(Config::of(cpu_product_family, Blocking{static_cast<int>(rows), static_cast<int>(columns),
                                                          static_cast<int>(depth), static_cast<int>(height), vectors}));
    if (batch * down * across >= problem.target.cores || std::max(m / down, n / across) < 64) return all;
  }
}

Usages blocking_usage(const Problem& problem, const Config& config) {
  const auto blocking = config.as<Blocking>();
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const double lanes = problem.target.subgroup_size, k = problem.pattern.number(sizes.k);
  Usage usage = usage_of_tiles(problem, problem.target.subgroup_size, blocking.rows, blocking.columns);
  const double packed = k * (blocking.rows + blocking.columns);
  usage.instructions += k * blocking.rows * blocking.columns / lanes + packed / lanes * operand_cost(problem);
  usage.cache_bytes += packed * size_of(sizes.accumulator);
  usage.chains = blocking.register_rows * blocking.register_vectors;
  usage.registers = 0;
  return {usage};
}

Launches emit_cpu_product(const Problem& problem, const Config& config) {
  const Context& context = problem.context;
  const Cluster& cluster = problem.cluster;
  const int64_t lanes = context.target.subgroup_size;
  const Values& operands = context.graph[cluster.op()].args;
  Evaluator e(context, static_cast<int>(lanes), cluster.ops());
  const auto blocking = config.as<Blocking>();
  ProductTile tile(e, cluster, blocking.rows, blocking.columns);
  const ProductSizes& sizes = tile.sizes;
  const int64_t height = blocking.register_rows, vectors = blocking.register_vectors, width = vectors * lanes;
  // Rows a power of two apart would compete for one set of the cache.
  const int64_t depth = blocking.depth, pitch = depth + 16;
  const Buffer left = e.new_buffer(Op::group_buffer, sizes.accumulator, round_up(blocking.rows, lanes) * pitch);
  const Buffer right = e.new_buffer(Op::group_buffer, sizes.accumulator, int64_t{blocking.columns} * depth);
  const Buffer sums = e.new_buffer(Op::group_buffer, sizes.accumulator, int64_t{blocking.rows} * blocking.columns);
  const Size lane = e.thread();
  const Size rows = min(sizes.m - tile.first_row, blocking.rows),
             columns = min(sizes.n - tile.first_column, blocking.columns);
  const Size panels_down = ceil_div(rows, height), panels_across = ceil_div(columns, width);
  const Survey right_survey = survey_operand(context, operands[1]);
  // Otherwise sums wait in memory, where a loop can finish them with one copy of the code.
  const bool finishes_in_registers =
      sizes.k.range().max <= depth && cluster.cost() - cluster.items[0].survey.cost <= 16;

  const auto multiply_panels = [&](const Size& i, const Size& j, const Size& count, Value is_first) {
    const auto place = [&](int64_t k) {
      return ((i * height + k / vectors) * blocking.columns) + j * width + k % vectors * lanes + lane;
    };
    const auto earlier = [&](bool exists) {
      Values values;
      for (int64_t k = 0; k < height * vectors; ++k)
        values.push_back(exists ? e.load(sums, place(k)) : e.b.constant(sizes.accumulator, 0));
      return values;
    };
    const auto step = [&](const Size& p, Values now) {
      Values row;
      for (int64_t v = 0; v < vectors; ++v) row.push_back(e.load(right, (j * depth + p) * width + v * lanes + lane));
      for (int64_t r = 0; r < height; ++r) {
        const Value factor = e.load(left, (i * height + r) * pitch + p);
        for (int64_t v = 0; v < vectors; ++v)
          now[r * vectors + v] = tile.multiply_add(factor, row[v], now[r * vectors + v]);
      }
      return now;
    };
    const Values found = e.repeat(count, earlier(false), step, 4);
    const auto keep = [&](bool adds) {
      const Values before = earlier(adds);
      for (int64_t k = 0; k < height * vectors; ++k)
        e.store(sums, {place(k), no_value}, adds ? e.b.apply(Op::add, before[k], found[k]) : found[k]);
      return Values{};
    };
    if (!finishes_in_registers) {
      e.b.cond(is_first, [&] { return keep(false); }, [&] { return keep(true); });
      return;
    }
    Points points;
    for (int64_t k = 0; k < height * vectors; ++k)
      points.push_back(tile.result(i * height + k / vectors, j * width + k % vectors * lanes + lane));
    tile.finish(points, found);
  };

  for_each(e, max(ceil_div(sizes.k, depth), 1), [&](const Size& slice) {
    const Size first = slice * depth,
               count = divides(depth, sizes.k) && sizes.k.range().min > 0 ? depth : min(sizes.k - first, depth);
    copy_tile(
        e, {panels_down * height, count, !is_row_major(context, operands[0])},
        [&](const Size& row, const Size& p) { return tile.left(row, first + p); },
        [&](const Size& row, const Size& p, Value value) { e.store(left, {row * pitch + p, no_value}, value); });
    copy_tile(
        e,
        {count, columns, !is_row_major(context, operands[1]), static_cast<int>(vectors),
         right_survey.divisors.size() > 1},
        [&](const Size& p, const Size& column) { return tile.right(first + p, column); },
        [&](const Size& p, const Size& column, Value value) {
          e.store(right, {(floor_div(column, width) * depth + p) * width + mod(column, width), no_value}, value);
        });
    for_each(e, panels_across, [&](const Size& j) {
      for_each(e, panels_down, [&](const Size& i) { multiply_panels(i, j, count, e.equal(slice, 0)); });
    });
  });

  for_each(e, finishes_in_registers ? 0 : rows, [&](const Size& row) {
    const Size start = tile.start_of_row(row);
    sweep(e, {sizes.n, tile.first_column, blocking.columns, lane, static_cast<int>(lanes)}, [&](const Points& at) {
      const Value sum = e.load(sums, row * blocking.columns + at[0].index - tile.first_column, at[0].mask);
      tile.finish({{start + at[0].index, at[0].mask}}, {sum});
    });
  });
  return one_launch(
      e.finish(tile.groups, fmt::format("contraction: tiles of {} by {}", blocking.rows, blocking.columns)));
}

}  // namespace

const Family cpu_product_family{"cpu_product", blocking_knobs, blocking_candidates, blocking_usage, emit_cpu_product};

}  // namespace tfc::compiler
