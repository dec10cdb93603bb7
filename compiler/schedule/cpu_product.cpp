// As in Goto and van de Geijn's "Anatomy of High-Performance Matrix Multiplication": slices of both operands are packed
// into the cache, where fused producers run once, and a tile of the result in registers takes one row and column after
// another.

#include <fmt/core.h>

#include <algorithm>

#include "compiler/emit/survey.h"
#include "compiler/schedule/access_pattern.h"
#include "compiler/schedule/product.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct Blocking {
  int64_t rows, columns, depth;  ///< Of a group's tile, and of a packed slice.
  int register_rows, register_vectors;
};

int64_t round_up(int64_t value, int64_t unit) { return (std::max<int64_t>(value, 1) + unit - 1) / unit * unit; }

Blocking blocking_for(const Context& context, const ProductSizes& sizes) {
  const Graph& graph = context.graph;
  const int64_t lanes = context.target.subgroup_size, m = graph.typical(sizes.m), n = graph.typical(sizes.n);
  const int registers = context.target.registers / (size_of(sizes.accumulator) == 8 ? 2 : 1);
  const int vectors = static_cast<int>(std::min<int64_t>(registers / 8, round_up(n, lanes) / lanes));
  const int64_t most_rows = std::min((registers * 3 / 4) / vectors, 12), panels = round_up(m, most_rows) / most_rows;
  Blocking blocking{
      0, 0,
      std::min<int64_t>(tuned("product_depth", 256), round_up(std::min<int64_t>(sizes.k.range().max, 1 << 20), lanes)),
      static_cast<int>(round_up(m, panels) / panels), vectors};
  // Larger tiles pack less, but every core needs some.
  int64_t down = round_up(m, tuned("product_rows", 264)) / tuned("product_rows", 264);
  int64_t across = round_up(n, tuned("product_columns", 256)) / tuned("product_columns", 256);
  const int64_t batch = std::max<int64_t>(graph.typical(sizes.batch), 1);
  const bool is_worth_sharing = batch * m * n * graph.typical(sizes.k) >= 1 << 20;
  while (is_worth_sharing && batch * down * across < context.target.cores && std::max(m / down, n / across) >= 64)
    (m / down > n / across ? down : across) *= 2;
  blocking.rows = round_up(round_up(m, down) / down, blocking.register_rows);
  blocking.columns = round_up(round_up(n, across) / across, vectors * lanes);
  return blocking;
}

}  // namespace

Launch schedule_cpu_product(const Context& context, const Cluster& cluster) {
  const int64_t lanes = context.target.subgroup_size;
  const Values& operands = context.graph[cluster.op()].args;
  Evaluator e(context, static_cast<int>(lanes), cluster.ops());
  const Blocking blocking = blocking_for(context, ProductSizes(context.graph, cluster.op()));
  ProductTile tile(e, cluster, blocking.rows, blocking.columns);
  const ProductSizes& sizes = tile.sizes;
  const int64_t height = blocking.register_rows, vectors = blocking.register_vectors, width = vectors * lanes;
  // Rows a power of two apart would compete for one set of the cache.
  const int64_t depth = blocking.depth, pitch = depth + 16;
  const Buffer left = e.new_buffer(Op::group_buffer, sizes.accumulator, round_up(blocking.rows, lanes) * pitch);
  const Buffer right = e.new_buffer(Op::group_buffer, sizes.accumulator, blocking.columns * depth);
  const Buffer sums = e.new_buffer(Op::group_buffer, sizes.accumulator, blocking.rows * blocking.columns);
  const Size lane = e.thread();
  const Size rows = min(sizes.m - tile.first_row, blocking.rows),
             columns = min(sizes.n - tile.first_column, blocking.columns);
  const Size panels_down = ceil_div(rows, height), panels_across = ceil_div(columns, width);
  const Survey right_survey = survey(context, operands[1], true);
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
    const Values found = e.repeat(count, earlier(false), step, static_cast<int>(tuned("product_unroll", 4)));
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
  return e.finish(tile.groups, fmt::format("contraction: tiles of {} by {}", blocking.rows, blocking.columns));
}

}  // namespace tfc::compiler
