#include "compiler/schedule/column_totals.h"

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

ColumnTotals::ColumnTotals(ElementEmitter& emitter, const Values& folds, Shape shape)
    : e_(emitter), folds_(folds), shape_(std::move(shape)) {
  const Values results = results_of(e_.graph, folds), identities = Folds(e_, folds).identities();
  const int64_t count = shape_.copies * pitch(shape_.columns), own_count = std::ssize(shape_.own_columns);
  for (size_t i = 0; i < results.size(); ++i) {
    const DType dtype = e_.graph.dtype(results[i]);
    const Buffer& shared = in_group_[results[i]] = e_.new_buffer(Op::group_buffer, dtype, count);
    if (own_count == 0) {
      sweep(e_, {count, 0, count, e_.thread(), e_.kernel().group_size},
            [&](const Points& at) { e_.store(shared, at[0], identities[i]); });
      continue;
    }
    const Buffer& own = in_thread_[results[i]] = e_.new_buffer(Op::local_buffer, dtype, own_count);
    for (int64_t k = 0; k < own_count; ++k) e_.store(own, {k, no_value}, identities[i]);
  }
  if (own_count == 0) e_.barrier();
}

int64_t ColumnTotals::pitch(const Size& columns) {
  constexpr int64_t longest = int64_t{1} << 40;
  return (std::clamp<int64_t>(columns.range().max, 1, longest) + 3) / 4 * 4;
}

Point ColumnTotals::place_in_group(const Point& column, Value mask) const {
  return {shape_.copy * pitch(shape_.columns) + column.index, e_.both(mask, column.mask)};
}

void ColumnTotals::add(const Values& folds, const Point& row, const Points& columns) {
  const bool is_in_thread = !in_thread_.empty();
  const auto& totals = is_in_thread ? in_thread_ : in_group_;
  for (Value fold : folds) {
    const Size rows = e_.graph.shape(e_.graph[fold].args[0]).back();
    const Values results = e_.graph.results(fold);
    Points places;
    std::vector<Values> next;
    for (const Point& column : columns) {
      // A total for a column past the end is never published, so it needs no mask.
      const Point place = is_in_thread ? Point{std::ssize(places), row.mask} : place_in_group(column, row.mask);
      Values held;
      for (Value v : results) held.push_back(e_.load(totals.at(v), place.index, is_in_thread ? no_value : place.mask));
      next.push_back(e_.combine(fold, held, e_.inputs(fold, column.index * rows + row.index)));
      places.push_back(place);
    }
    for (size_t i = 0; i < results.size(); ++i)
      for (size_t k = 0; k < places.size(); ++k) e_.store(totals.at(results[i]), places[k], next[k][i]);
  }
}

void ColumnTotals::publish(const Size& group) {
  const Folds folds(e_, folds_);
  const Values results = results_of(e_.graph, folds_);
  const Size& columns = shape_.columns;
  std::vector<Buffer> partial;
  for (Value v : results) {
    partial.push_back(e_.scratch(e_.graph.dtype(v), shape_.groups * columns));
    for (int64_t k = 0; k < std::ssize(shape_.own_columns); ++k)
      e_.store(in_group_.at(v), place_in_group(shape_.own_columns[k], no_value), e_.load(in_thread_.at(v), k));
  }
  e_.barrier();
  sweep(e_, {columns, 0, columns, e_.thread(), e_.kernel().group_size}, [&](const Points& at) {
    const auto totals_of = [&](const Size& copy) {
      Values held;
      for (Value v : results) held.push_back(e_.load(in_group_.at(v), copy * pitch(columns) + at[0].index, at[0].mask));
      return held;
    };
    const Values total = e_.repeat(shape_.copies - 1, totals_of(0),
                                   [&](const Size& i, const Values& now) { return folds(now, totals_of(i + 1)); });
    for (size_t i = 0; i < partial.size(); ++i)
      e_.store(partial[i], {group * columns + at[0].index, at[0].mask}, total[i]);
  });
}

Launch ColumnTotals::finish(const Cluster& cluster) const {
  return combine_parts(e_.context, cluster, {folds_, Item::Level::column, shape_.columns, shape_.groups});
}

}  // namespace tfc::compiler
