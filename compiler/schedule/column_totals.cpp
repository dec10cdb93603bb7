#include "compiler/schedule/column_totals.h"

namespace tfc::compiler {

using namespace ir;

namespace {

Values results_of(const Graph& graph, const Values& folds) {
  Values all;
  for (Value fold : folds) all = joined(std::move(all), graph.results(fold));
  return all;
}

}  // namespace

ColumnTotals::ColumnTotals(Evaluator& evaluator, const Values& folds, const Size& columns, int64_t copies,
                           const Size& groups)
    : e_(evaluator),
      folds_(folds),
      columns_(columns),
      groups_(groups),
      copies_(copies),
      pitch_((columns.range().max + 15) / 16 * 16) {
  const Values results = results_of(e_.graph, folds), identities = Folds(e_, folds).identities();
  const int64_t count = copies * pitch_;
  for (size_t i = 0; i < results.size(); ++i) {
    const Buffer& totals = totals_[results[i]] = e_.new_buffer(Op::group_buffer, e_.graph.dtype(results[i]), count);
    sweep(e_, {count, 0, count, e_.thread(), e_.kernel().group_size},
          [&](const Points& at) { e_.store(totals, at[0], identities[i]); });
  }
  e_.barrier();
}

void ColumnTotals::add(const Values& folds, const Size& copy, const Point& row, const Points& columns) {
  for (Value fold : folds) {
    const Size rows = e_.graph.shape(e_.graph[fold].args[0]).back();
    const Values results = e_.graph.results(fold);
    Points places;
    std::vector<Values> next;
    for (const Point& column : columns) {
      places.push_back({copy * pitch_ + column.index, e_.both(row.mask, column.mask)});
      Values held;
      for (Value v : results) held.push_back(e_.load(totals_.at(v), places.back().index, places.back().mask));
      next.push_back(e_.combine(fold, held, e_.inputs(fold, column.index * rows + row.index)));
    }
    for (size_t i = 0; i < results.size(); ++i)
      for (size_t k = 0; k < places.size(); ++k) e_.store(totals_.at(results[i]), places[k], next[k][i]);
  }
}

void ColumnTotals::publish(const Size& group) {
  const Folds folds(e_, folds_);
  const Values results = results_of(e_.graph, folds_);
  std::vector<Buffer> partial;
  for (Value v : results) partial.push_back(e_.scratch(e_.graph.dtype(v), groups_ * columns_));
  e_.barrier();
  sweep(e_, {columns_, 0, columns_, e_.thread(), e_.kernel().group_size}, [&](const Points& at) {
    Values total;
    for (int64_t copy = 0; copy < copies_; ++copy) {
      Values held;
      for (Value v : results) held.push_back(e_.load(totals_.at(v), copy * pitch_ + at[0].index, at[0].mask));
      total = copy == 0 ? held : folds(total, held);
    }
    for (size_t i = 0; i < partial.size(); ++i)
      e_.store(partial[i], {group * columns_ + at[0].index, at[0].mask}, total[i]);
  });
}

Launch ColumnTotals::finish(const Cluster& cluster) const {
  const int side_by_side = e_.target.is_gpu ? 8 : e_.target.subgroup_size, sharers = e_.target.is_gpu ? 32 : 1;
  Evaluator e(e_.context, side_by_side * sharers, folds_);
  const Folds folds(e, folds_);
  const Values results = results_of(e.graph, folds_);
  const Size tiles = ceil_div(columns_, side_by_side), sharer = floor_div(e.thread(), side_by_side);
  const Point column = e.bounded(e.group(tiles) * side_by_side + mod(e.thread(), side_by_side), columns_);
  const auto step = [&](const Points& parts, Values total) {
    for (const Point& part : parts) {
      Values loaded;
      for (size_t i = 0; i < results.size(); ++i) {
        const Value buffer =
            e.argument({Binding::Kind::inherited, static_cast<Value>(i)}, Type::buffer(e.graph.dtype(results[i])));
        loaded.push_back(
            e.load({buffer, groups_ * columns_}, part.index * columns_ + column.index, e.both(part.mask, column.mask)));
      }
      total = folds(total, e.select(part.mask, loaded, folds.identities()));
    }
    return total;
  };
  const Value leads = e.equal(sharer, 0);
  const Values own =
      sweep(e, {groups_, 0, groups_, sharer, sharers, 1, e.target.is_gpu ? 8 : 1}, folds.identities(), step);
  folds.provide(column.index, combine_apart(e, own, side_by_side, leads, folds));
  for (int phase = 0; phase < cluster.phases(); ++phase)
    emit_items(e, cluster, {{column.index, e.both(column.mask, leads)}}, Item::Level::column, phase);
  return e.finish(tiles, "column totals");
}

}  // namespace tfc::compiler
