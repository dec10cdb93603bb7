// Where an operand runs along another axis than the result, a tile of it goes through group memory, so that both are
// read and written in whole lines.

#include <algorithm>

#include "compiler/emit/survey.h"
#include "compiler/schedule/access_pattern.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/sweep.h"
#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {

using namespace ir;

std::optional<Launch> schedule_transpose(const Context& context, const Cluster& cluster) {
  constexpr size_t most_staged = 4;
  const Graph& graph = context.graph;
  const bool is_gpu = context.target.is_gpu;
  // The elements, as [outer, rows, middle, columns]. The operand runs along the rows.
  Sizes shape;
  Values staged;
  for (const Item& item : cluster.items) {
    for (Value view : item.survey.transposes) {
      const Sizes runs = affine_view(graph, view).coalesced().shape;
      const int axis = contiguous_axis(graph, view);
      const Sizes own{product(head(runs, axis)), runs[axis], product(part(runs, axis + 1, runs.size() - axis - 2)),
                      runs.back()};
      if (std::min(graph.typical(own[1]), graph.typical(own[3])) < (is_gpu ? 12 : context.target.subgroup_size))
        continue;
      if (staged.empty()) shape = own;
      if (own == shape && staged.size() < most_staged && std::ranges::count(staged, view) == 0) staged.push_back(view);
    }
  }
  if (staged.empty()) return std::nullopt;

  const bool is_large =
      std::min(graph.typical(shape[1]), graph.typical(shape[3])) >= 256 && (!is_gpu || staged.size() == 1);
  const int64_t side = is_large ? tuned("transpose_tile", is_gpu || staged.size() > 1 ? 64 : 128) : 32;
  const int64_t pitch = side + (is_gpu ? 1 : 0);
  const int threads = is_gpu ? 256 : context.target.subgroup_size;
  Evaluator e(context, threads, cluster.ops());
  const Sizes tiles{shape[0], ceil_div(shape[1], side), shape[2], ceil_div(shape[3], side)};
  const Size groups = product(tiles);
  Sizes tile = unflatten(e.group(groups), tiles);
  for (size_t axis = 0; axis < tile.size(); ++axis) tile[axis] = e.trusted(tile[axis], tiles[axis]).index;
  std::vector<Buffer> memory;
  for (Value view : staged) memory.push_back(e.new_buffer(Op::group_buffer, graph.dtype(view), side * pitch));

  const auto run_tile = [&](bool is_whole) {
    const Size top = is_whole ? e.index_here(tile[1] * side, shape[1] - side + 1) : tile[1] * side;
    const Size left = is_whole ? e.index_here(tile[3] * side, shape[3] - side + 1) : tile[3] * side;
    const Size rows = is_whole ? side : min(shape[1] - top, side),
               columns = is_whole ? side : min(shape[3] - left, side);
    const auto point_at = [&](const Size& row, const Size& column) {
      const Point down = e.bounded(top + row, shape[1]), across = e.bounded(left + column, shape[3]);
      return Point{flatten(Sizes{tile[0], down.index, tile[2], across.index}, shape), e.both(down.mask, across.mask)};
    };
    // Calls `visit` on this thread's cells, with neighbouring threads along the second index.
    const auto for_each_cell = [&](FunctionRef<void(const Size&, const Size&)> visit) {
      const int64_t rounds = side * side / threads;
      if (is_gpu)
        return for_each(
            e, rounds,
            [&](const Size& i) { visit(i * (threads / side) + floor_div(e.thread(), side), mod(e.thread(), side)); },
            8);
      for_each(e, rows, [&](const Size& i) {
        for_each(e, ceil_div(columns, threads), [&](const Size& j) { visit(i, j * threads + e.thread()); });
      });
    };
    for (size_t i = 0; i < staged.size(); ++i) {
      const auto read = [&](const Size& row, const Size& column) {
        return e.at(staged[i], point_at(row, column).index);
      };
      const auto write = [&](const Size& row, const Size& column, Value value) {
        e.store(memory[i], {row * pitch + column, no_value}, value);
      };
      if (is_gpu) {
        for_each_cell([&](const Size& column, const Size& row) { write(row, column, read(row, column)); });
      } else {
        copy_tile(e, {rows, columns, true}, read, write);
      }
    }
    e.barrier();
    for_each_cell([&](const Size& row, const Size& column) {
      const Point point = point_at(row, column);
      for (size_t i = 0; i < staged.size(); ++i)
        e.provide(staged[i], point.index, e.load(memory[i], row * pitch + column));
      emit_items(e, cluster, {point});
    });
    return Values{};
  };
  // Masks are not free on a CPU, so where most tiles are whole, those go without.
  if (is_gpu || !is_large || (divides(side, shape[1]) && divides(side, shape[3]))) {
    run_tile(false);
  } else {
    e.b.cond(
        e.both(e.less((tile[1] + 1) * side, shape[1] + 1), e.less((tile[3] + 1) * side, shape[3] + 1)),
        [&] { return run_tile(true); }, [&] { return run_tile(false); });
  }
  return e.finish(groups, "transpose");
}

}  // namespace tfc::compiler
