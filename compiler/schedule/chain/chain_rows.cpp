#include "compiler/schedule/chain/chain_rows.h"

#include <algorithm>
#include <cfloat>
#include <numbers>

#include "compiler/schedule/cooperation.h"

namespace tfc::compiler {

using namespace ir;

Values concatenated(const std::vector<Values>& lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<Values> split_evenly(const Values& all, size_t count) {
  std::vector<Values> lists;
  for (size_t i = 0; i < count; ++i) lists.push_back(part(all, i * all.size() / count, all.size() / count));
  return lists;
}

Values RowFold::initial() const {
  Values state;
  if (chain_.exponents != no_value) {
    const DType dtype = e_.graph.dtype(chain_.exponents);
    state.push_back(e_.b.constant(dtype, identity_of(Op::max, dtype)));
  }
  for (const Chain::Total& total : chain_.totals) state.push_back(e_.at(total.identity, 0));
  return state;
}

Value RowFold::power(Value exponent, Value top) const {
  Builder& b = e_.b;
  const DType dtype = b.dtype(top);
  const Value finite_top = b.apply(Op::max, top, b.real(dtype, dtype == f64 ? -DBL_MAX : -FLT_MAX));
  const bool is_rough = chain_.is_rough && dtype == f32;
  const double rate = chain_.rate * (is_rough ? std::numbers::log2e : 1);
  const Value gap = b.apply(Op::sub, exponent, finite_top);
  return b.apply(is_rough ? Op::rough_exp2 : Op::exp, b.apply(Op::mul, gap, b.real(dtype, rate)));
}

Values RowFold::with_top(Values state, Value top, Value scale) const {
  state[0] = top;
  for (size_t i = 0; i < chain_.totals.size(); ++i)
    if (chain_.totals[i].is_exponential) state[i + 1] = e_.b.apply(Op::mul, state[i + 1], scale);
  return state;
}

Values RowFold::combined(const Values& earlier, const Values& later) const {
  Values both = head(earlier, chain_.first_total());
  if (!e_.graph[layout_.op].regions.empty()) return e_.combine(layout_.op, earlier, later);
  for (const Chain::Total& total : chain_.totals) {
    const Value x = earlier[both.size()], y = later[both.size()];
    both.push_back(lower_elementwise(e_.b, total.combiner, e_.b.dtype(x), {x, y}));
  }
  return both;
}

ChainRows::ChainRows(ElementEmitter& e, const ChainLayout& layout, const ChainTile& tile, const Sizes& rows)
    : fold(e, layout), e_(e), layout_(layout), tile_(tile) {
  for (const Size& row : rows) {
    rows_.push_back(tile.row(row));
    ranges_.push_back(tile.range(row));
  }
  auto [latest_begin, earliest_end] = ranges_[0];
  for (const auto& [begin, end] : ranges_) {
    latest_begin = max(latest_begin, begin);
    earliest_end = min(earliest_end, end);
  }
  const auto named = [&](const Size& bound) {
    return bound.weight() <= 1 ? bound : e.named(bound, layout.columns + 1);
  };
  common_range_ = {named(latest_begin), named(earliest_end)};
}

Value ChainRows::is_on_edge(const Size& start, int64_t count) const {
  const auto& [latest_begin, earliest_end] = common_range_;
  const Value own = e_.b.apply(Op::bit_or, e_.less(start, latest_begin), e_.less(earliest_end, start + count));
  if (e_.b.graph().constant(own)) return own;
  return e_.b.apply(Op::ne, e_.b.add({Op::ballot, {u32}, {own}}), e_.b.integer(u32, 0));
}

void ChainRows::visit(const Size& start, std::vector<Cell> cells, const std::vector<Values>& dots, Value is_on_edge) {
  start_ = start;
  cells_ = std::move(cells);
  is_on_edge_ = is_on_edge;
  points_.clear();
  for (const Cell& cell : cells_) {
    const Point &row = rows_[cell.row], column = tile_.column(start + cell.column);
    points_.push_back({row.index * layout_.columns + column.index, e_.both(row.mask, column.mask)});
  }
  for (size_t i = 0; i < dots.size(); ++i) provide(layout_.dots[i].op, dots[i]);
}

void ChainRows::provide(Value pair_value, const Values& elements) {
  for (size_t i = 0; i < points_.size(); ++i) e_.provide(pair_value, points_[i].index, elements[i]);
}

Values ChainRows::elements_of(Value pair_value) {
  Values elements;
  for (const Point& point : points_) elements.push_back(e_.at(pair_value, point.index));
  return elements;
}

std::vector<Values> ChainRows::masked(const std::vector<Values>& lists, const Values& hidden) {
  if (lists.empty()) return {};
  const auto on_edge = [&] {
    // A cell's column is the thread's first plus a constant, so each test is against that constant.
    std::vector<std::pair<Size, Size>> ranges;
    const Size first = start_ + cells_[0].column;
    const auto from_first = [&](const Size& bound) {
      const Size distance = bound - first;
      return distance.is_constant() ? distance : e_.symbol(e_.number(distance), distance.range());
    };
    for (const auto& [begin, end] : ranges_) ranges.emplace_back(from_first(begin), from_first(end));
    Values all;
    for (size_t list = 0; list < lists.size(); ++list) {
      for (size_t i = 0; i < cells_.size(); ++i) {
        const auto& [begin, end] = ranges[cells_[i].row];
        const Size column = cells_[i].column - cells_[0].column;
        const Value has_begun = ranges_[cells_[i].row].first == 0 ? e_.b.truth(true) : e_.less(begin, column + 1);
        all.push_back(e_.b.select(e_.both(has_begun, e_.less(column, end)), lists[list][i], hidden[list]));
      }
    }
    return all;
  };
  return split_evenly(e_.b.cond(is_on_edge_, on_edge, [&] { return concatenated(lists); }), lists.size());
}

Values ChainRows::exponents() { return masked({elements_of(layout_.chain.exponents)}, head(fold.initial(), 1))[0]; }

std::vector<Values> ChainRows::weigh(const Values& powers, std::vector<Values>& state) {
  const Chain& chain = layout_.chain;
  std::vector<Values> terms, to_mask;
  Values hidden;
  std::vector<size_t> masked_terms;
  const auto add_terms = [&](Value pair_value, bool is_exponential, Value identity) {
    Values own = elements_of(pair_value);
    const bool are_powers =
        is_exponential && e_.graph.constant(pair_value) == from_double(e_.graph.dtype(pair_value), 1);
    if (is_exponential)
      for (size_t i = 0; i < own.size(); ++i) own[i] = are_powers ? powers[i] : e_.b.apply(Op::mul, own[i], powers[i]);
    terms.push_back(own);
    if (are_powers) return;  // Those are already 0 outside the range, where the exponents are -inf.
    masked_terms.push_back(terms.size() - 1);
    to_mask.push_back(std::move(own));
    hidden.push_back(identity);
  };
  for (const Chain::Total& total : chain.totals) add_terms(total.terms, total.is_exponential, e_.at(total.identity, 0));
  for (const Chain::Product& product : chain.products)
    add_terms(product.weights, product.is_exponential, e_.b.constant(layout_.accumulator, 0));
  const std::vector<Values> within_range = masked(to_mask, hidden);
  for (size_t i = 0; i < masked_terms.size(); ++i) terms[masked_terms[i]] = within_range[i];

  for (size_t i = 0; i < cells_.size() && !chain.totals.empty(); ++i) {
    Values& of_row = state[cells_[i].row];
    Values own = head(of_row, chain.first_total());
    for (size_t total = 0; total < chain.totals.size(); ++total) own.push_back(terms[total][i]);
    of_row = fold.combined(of_row, own);
  }
  return tail(terms, chain.totals.size());
}

ChainRows::Step ChainRows::step(std::vector<Values>& state, int width) {
  Step result;
  Values powers;
  if (layout_.chain.exponents != no_value) {
    const auto greater = [&](const Values& a, const Values& b) { return Values{e_.b.apply(Op::max, a[0], b[0])}; };
    const Values own = exponents();
    for (size_t row = 0; row < rows_.size(); ++row) {
      Values top = head(state[row], 1);
      for (size_t i = 0; i < cells_.size(); ++i)
        if (cells_[i].row == row) top = greater(top, {own[i]});
      top = combine_neighbours(e_, top, width, greater);
      result.scales.push_back(fold.power(state[row][0], top[0]));
      state[row] = fold.with_top(state[row], top[0], result.scales.back());
    }
    for (size_t i = 0; i < cells_.size(); ++i) powers.push_back(fold.power(own[i], state[cells_[i].row][0]));
  }
  result.weights = weigh(powers, state);
  return result;
}

Values ChainRows::across_lanes(const Values& state, int width) const {
  return combine_neighbours(e_, state, width, [&](const Values& a, const Values& b) { return fold.combined(a, b); });
}

}  // namespace tfc::compiler
