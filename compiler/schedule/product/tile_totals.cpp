#include "compiler/schedule/product/tile_totals.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"

namespace tfc::compiler {

using namespace ir;

namespace {

constexpr int64_t lanes = 32;

/// The parts that one tile leaves: one for each subgroup that has some of a row, or of a column.
int64_t parts_of_a_row(const FinishingLayout& layout) { return std::max<int64_t>(layout.threads_per_row() / lanes, 1); }
int64_t parts_of_a_column(const FinishingLayout& layout) {
  return layout.threads / std::max(layout.threads_per_row(), lanes);
}

PartialTotals along_rows(const Problem& problem, const FinishingLayout& layout) {
  const TileGrid& grid = layout.grid;
  return {reductions_of(problem.graph, problem.cluster), Item::Level::row, grid.sizes.batch * grid.sizes.m,
          grid.across * parts_of_a_row(layout)};
}

PartialTotals down_columns(const Problem& problem, const FinishingLayout& layout) {
  const TileGrid& grid = layout.grid;
  return {reductions_of(problem.graph, problem.cluster, -1, Item::Level::column), Item::Level::column, grid.sizes.n,
          grid.sizes.batch * grid.down * parts_of_a_column(layout)};
}

double bytes_of_one(const Graph& graph, const PartialTotals& totals) {
  double bytes = 0;
  for (Value v : results_of(graph, totals.folds)) bytes += size_of(graph.dtype(v));
  return bytes;
}

std::vector<Buffer> scratch_for(ElementEmitter& e, const PartialTotals& totals) {
  std::vector<Buffer> buffers;
  for (Value v : results_of(e.graph, totals.folds))
    buffers.push_back(e.scratch(e.graph.dtype(v), totals.parts * totals.count));
  return buffers;
}

}  // namespace

bool has_totals(const Problem& problem) {
  return std::ranges::any_of(problem.cluster.items,
                             [&](const Item& item) { return problem.graph[item.op].op == Op::reduce; });
}

bool suits_totals(const FinishingLayout& layout) {
  return layout.grid.parts == 1 && layout.threads_per_row() <= layout.threads;
}

double instructions_for_totals(const Problem& problem, const FinishingLayout& layout) {
  constexpr double shuffle_and_combine = 4, store = 6;
  const auto vector = static_cast<double>(layout.vector);
  const double vectors = static_cast<double>(layout.grid.rows * layout.threads_per_row()) / layout.threads;
  const double row_shuffles = std::log2(std::min(layout.threads_per_row(), lanes)),
               column_shuffles = std::log2(lanes) - row_shuffles;
  const double row_words = bytes_of_one(problem.graph, along_rows(problem, layout)) / 4;
  const double column_words = bytes_of_one(problem.graph, down_columns(problem, layout)) / 4;
  return vectors * row_words * (row_shuffles * shuffle_and_combine + store) +
         vector * column_words * (column_shuffles * shuffle_and_combine + store);
}

Usages usage_of_totals(const Problem& problem, const FinishingLayout& layout) {
  Usages all;
  for (const PartialTotals& totals : {along_rows(problem, layout), down_columns(problem, layout)}) {
    if (totals.folds.empty()) continue;
    Usage& usage =
        all.emplace_back(usage_of_combining(problem.target, problem.pattern.number(totals.count),
                                            problem.pattern.number(totals.parts), bytes_of_one(problem.graph, totals)));
    usage.bytes *= 2;  // The parts are written too.
  }
  return all;
}

Launches finish_totals(const Problem& problem, const FinishingLayout& layout, int first_scratch) {
  Launches all;
  for (PartialTotals totals : {along_rows(problem, layout), down_columns(problem, layout)}) {
    if (totals.folds.empty()) continue;
    totals.first_scratch = first_scratch;
    first_scratch += static_cast<int>(results_of(problem.graph, totals.folds).size());
    all.push_back(combine_parts(problem.context, problem.cluster, totals));
  }
  return all;
}

TileTotals::TileTotals(ElementEmitter& e, const Problem& problem, const FinishingLayout& layout,
                       const ProductTile& tile, Size thread)
    : e_(e),
      layout_(layout),
      tile_(tile),
      thread_(std::move(thread)),
      along_(along_rows(problem, layout)),
      down_(down_columns(problem, layout)),
      row_parts_(scratch_for(e, along_)),
      column_parts_(scratch_for(e, down_)) {}

Values TileTotals::initial() const {
  Values all;
  for (int64_t k = 0; k < layout_.vector; ++k) all = joined(std::move(all), Folds(e_, down_.folds).identities());
  return all;
}

Values TileTotals::add(const Size& row, const Size& first_column, const Values& columns) const {
  if (!along_.folds.empty()) add_to_row(row, first_column);
  const Folds folds(e_, down_.folds);
  const size_t each = column_parts_.size();
  Values added;
  for (int64_t k = 0; k < layout_.vector && each > 0; ++k) {
    Values term;
    e_.for_element(FoldOp(e_.graph[down_.folds[0]]).input(), tile_.result(row, first_column + k).index,
                   [&] { term = folds.inputs({tile_.in_transpose(row, first_column + k)}); });
    added = joined(std::move(added), folds(part(columns, k * each, each), term));
  }
  return added;
}

void TileTotals::add_to_row(const Size& row, const Size& first_column) const {
  const Folds folds(e_, along_.folds);
  Points points;
  for (int64_t k = 0; k < layout_.vector; ++k) points.push_back(tile_.result(row, first_column + k));
  const auto width = static_cast<int>(std::min(layout_.threads_per_row(), lanes));
  const Values total = combine_neighbours(e_, folds.inputs(points), width, folds);

  const Size tiles_before = floor_div(tile_.first_column, layout_.grid.columns);
  const Size own_part = tiles_before * parts_of_a_row(layout_) + floor_div(first_column, layout_.vector * lanes);
  const Point own = tile_.row_of_all(row);
  const Point place{own_part * along_.count + own.index, e_.both(own.mask, e_.equal(mod(thread_, width), 0))};
  for (size_t i = 0; i < total.size(); ++i) e_.store(row_parts_[i], place, total[i]);
}

void TileTotals::publish(const Values& columns) const {
  const Folds folds(e_, down_.folds);
  const size_t each = column_parts_.size();
  const int64_t per_row = layout_.threads_per_row();
  const TileGrid& grid = layout_.grid;
  const Size tiles_before = tile_.member * grid.down + floor_div(tile_.first_row, grid.rows);
  const Size own_part = tiles_before * parts_of_a_column(layout_) + floor_div(thread_, std::max(per_row, lanes));
  for (int64_t k = 0; k < layout_.vector && each > 0; ++k) {
    Values total = part(columns, k * each, each);
    for (int64_t distance = per_row; distance < lanes; distance *= 2) {
      const Value other = e_.b.apply(Op::bit_xor, lane_of(e_), e_.b.integer(i32, distance));
      total = folds(total, shuffle_all(e_, total, other));
    }
    const Point own = tile_.column_of_all(mod(thread_, per_row) * layout_.vector + k);
    const Point place{own_part * down_.count + own.index, e_.both(own.mask, e_.less(mod(thread_, lanes), per_row))};
    for (size_t i = 0; i < each; ++i) e_.store(column_parts_[i], place, total[i]);
  }
}

}  // namespace tfc::compiler
