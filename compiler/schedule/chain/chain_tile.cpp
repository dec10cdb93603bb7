#include "compiler/schedule/chain/chain_tile.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/schedule/cooperation.h"

namespace tfc::compiler {

using namespace ir;

Size ChainTiling::row_tiles(const ChainLayout& layout) const {
  if (!layout.chain.segments) return ceil_div(layout.rows, rows);
  // Even an empty segment's group reads some row's range.
  return floor_div(layout.rows, rows) + layout.segments * min(layout.rows, 1);
}

std::string ChainTiling::name(const ChainLayout& layout, std::string_view method) const {
  std::string text = fmt::format("chain: tiles of {} by {}{}", rows, columns, method);
  if (layout.chain.exponents != no_value) text += ", online";
  if (layout.chain.segments) text += ", in segments";
  return parts == 1 ? text : fmt::format("{}, columns in {} parts", text, parts);
}

std::vector<int> chain_part_counts(const ChainLayout& layout, int64_t rows, int64_t columns, double resident_groups) {
  const int most = static_cast<int>(std::min(resident_groups / layout.row_tiles(rows), layout.steps(rows, columns)));
  std::vector<int> counts{1};
  for (const int parts : {most / 4, most / 2, most})
    if (parts > counts.back()) counts.push_back(parts);
  return counts;
}

ChainTile::ChainTile(ElementEmitter& e, const ChainLayout& layout, const ChainTiling& tiling)
    : row_limit(layout.rows), column_limit(layout.columns), e_(e), layout_(layout), tiling_(tiling) {
  const Size tile = find_tile();
  first_row = tile * tiling.rows;
  if (layout.chain.segments) find_segment(tile);
  find_columns();
}

/// Sets `member` and `part`, and gives the tile of rows. The longest tiles start first, so that short ones fill the
/// machine at the end. Neighbouring groups take the same tile of a few members, which are few enough that their
/// streamed operands stay in the cache.
Size ChainTile::find_tile() {
  const int64_t band = e_.target.is_gpu ? 8 : 1;
  const Size tiles = tiling_.row_tiles(layout_), &members = layout_.members;
  const Size number = e_.group(tiling_.groups(layout_)), place = floor_div(number, tiling_.parts);
  part = mod(number, tiling_.parts);
  const Size first_member = floor_div(place, tiles * band) * band, within = mod(place, tiles * band);
  const Size side_by_side = divides(band, members) ? band : clamp(members - first_member, 1, band);
  member = members == 1 ? 0 : e_.index_here(first_member + mod(within, side_by_side), members);
  const Size start_order = floor_div(within, side_by_side);
  return tiles == 1 ? 0 : e_.index_here(layout_.are_later_rows_longer ? tiles - 1 - start_order : start_order, tiles);
}

/// Finds the tile's segment by binary search. Segment s has the tiles from offsets[s] / rows + s on, which leaves it
/// room for all its rows.
void ChainTile::find_segment(const Size& tile) {
  const Size& count = layout_.segments;
  const auto offset = [&](Value offsets, const Size& segment, const Size& length) {
    return e_.index_here(e_.integer_at(offsets, e_.index_here(segment, count + 1)), length + 1);
  };
  const auto [row_offsets, column_offsets] = layout_.chain.segments.value();
  const auto first_tile = [&, offsets = row_offsets](const Size& segment) {
    return floor_div(offset(offsets, segment, layout_.rows), tiling_.rows) + segment;
  };
  const DType dtype = count.range().max < INT32_MAX / 2 ? i32 : i64;
  const auto halve = [&](Value, const Values& bounds) {
    const Size low = e_.index(bounds[0], count), high = e_.index(bounds[1], count + 1);
    const Size middle = floor_div(low + high, 2);
    const Value starts_later = e_.less(tile, first_tile(middle)), number = e_.number(middle, dtype);
    const Value next_low = e_.b.select(starts_later, bounds[0], number);
    const Value next_high = e_.b.select(starts_later, number, bounds[1]);
    const Value after_low = e_.b.apply(Op::add, next_low, e_.b.integer(dtype, 1));
    const Value goes_on = e_.b.apply(Op::lt, after_low, next_high);
    return Values{goes_on, next_low, next_high};
  };
  const Values found =
      e_.b.loop(e_.b.integer(i32, 64), e_.less(1, count), {e_.b.integer(dtype, 0), e_.number(count, dtype)}, halve, 1);
  const Size segment = e_.index(found[0], count);
  row_limit = offset(row_offsets, segment + 1, layout_.rows);
  first_row = e_.index_here(
      min(offset(row_offsets, segment, layout_.rows) + (tile - first_tile(segment)) * tiling_.rows, row_limit),
      layout_.rows + 1);
  origin_ = offset(column_offsets, segment, layout_.columns);
  column_limit = offset(column_offsets, segment + 1, layout_.columns);
}

/// Finds the steps that cover the ranges of all the tile's rows. Each subgroup works that out for itself, which saves a
/// barrier.
void ChainTile::find_columns() {
  const Size& columns = layout_.columns;
  const Size lane = mod(e_.thread(), e_.lanes());
  auto [begin, end] = range(lane);
  const auto differs_by_row = [&](Value bound) {
    return e_.graph.rank(bound) > 0 && layout_.rows != 1 && view_chain(e_.graph, bound).view.strides.back() != 0;
  };
  if (layout_.chain.segments || differs_by_row(layout_.chain.begin) || differs_by_row(layout_.chain.end)) {
    const DType dtype = columns.range().max < INT32_MAX / 2 ? i32 : i64;
    const auto hull = [&](const Values& a, const Values& b) {
      return Values{e_.b.apply(Op::min, a[0], b[0]), e_.b.apply(Op::max, a[1], b[1])};
    };
    const Values none{e_.number(column_limit, dtype), e_.number(origin_, dtype)};
    Values all = none;
    for (int64_t first = 0; first < tiling_.rows; first += e_.lanes()) {
      const Size own = min(first + lane, tiling_.rows - 1);
      const auto [from, to] = range(own);
      const Value has_work = e_.both(e_.less(from, to), e_.less(first_row + own, row_limit));
      all = hull(all, e_.select(has_work, {e_.number(from, dtype), e_.number(to, dtype)}, none));
    }
    // The last shuffle tells ptxas that the lanes agree, so that it keeps the loop's counters in uniform registers.
    all = shuffle_all(e_, combine_neighbours(e_, all, e_.lanes(), hull), e_.b.integer(i32, 0));
    begin = e_.index(all[0], columns + 1);
    end = e_.index(all[1], columns + 1);
  }
  last_end = end;
  const Size most_steps = ceil_div(columns, tiling_.columns);
  first_step_ = floor_div(begin - origin_, tiling_.columns);
  steps = max(ceil_div(end - origin_, tiling_.columns) - first_step_, 0);
  if (tiling_.parts > 1) {
    const Size each = ceil_div(steps, tiling_.parts), before = min(part * each, steps);
    first_step_ = first_step_ + before;
    steps = min(steps - before, each);
  }
  if (first_step_ != 0) first_step_ = e_.index_here(first_step_, most_steps + 1);
  if (steps != most_steps) steps = e_.index_here(steps, most_steps + 1);
}

Size ChainTile::start_of(const Size& step) const {
  if (first_step_ == 0) return origin_ + step * tiling_.columns;
  // Stages are filled a few steps ahead.
  constexpr int64_t most_ahead = 8;
  return origin_ +
         e_.index_here(first_step_ + step, ceil_div(layout_.columns, tiling_.columns) + most_ahead) * tiling_.columns;
}

Point ChainTile::row(const Size& in_tile) const {
  Point own{0, no_value};
  e_.b.outside(e_.depth_of(first_row + in_tile), [&] {
    own = layout_.chain.segments
              ? e_.trusted(first_row + in_tile, layout_.rows, e_.less(first_row + in_tile, row_limit))
              : e_.bounded(first_row + in_tile, layout_.rows);
  });
  return {member * layout_.rows + own.index, own.mask};
}

Point ChainTile::column(const Size& column) const {
  if (!layout_.chain.segments) return e_.bounded(column, layout_.columns);
  return e_.trusted(column, layout_.columns, e_.less(column, column_limit));
}

std::pair<Size, Size> ChainTile::range(const Size& in_tile) const {
  const Chain& chain = layout_.chain;
  const auto bound = [&](Value v) {
    Size position = 0;
    if (e_.graph.rank(v) > 0)
      position =
          member * layout_.rows + e_.trusted(max(min(first_row + in_tile, row_limit - 1), 0), layout_.rows).index;
    const Size found = e_.integer_at(v, position);
    const bool is_in_range = proves_within(found, layout_.columns + 1) && found.range().max < INT32_MAX;
    const bool is_simple = found.weight() <= 1 && (found.is_constant() || e_.graph.rank(v) == 0);
    return is_in_range && is_simple ? found : e_.named(found, layout_.columns + 1);
  };
  Size begin = bound(chain.begin);
  return {std::move(begin), bound(chain.end)};
}

Value ChainTile::element(Value operand, const Point& row, const Size& place) const {
  const Size& length = e_.graph.shape(operand).back();
  Point along{0, no_value};
  e_.b.outside(e_.depth_of(place), [&] { along = e_.bounded(place, length); });
  const Value inside = e_.both(row.mask, along.mask), zero = e_.b.constant(e_.graph.dtype(operand), 0);
  if (e_.b.graph().constant(inside) == Bits{0}) return zero;
  return e_.masked(inside, e_.at(operand, row.index * length + along.index), zero);
}

Value ChainTile::resident_element(size_t operand, const Size& in_tile, const Size& place) const {
  return element(layout_.resident[operand].value, row(in_tile), place);
}

Value ChainTile::streamed_element(size_t operand, const Size& column, const Size& place) const {
  Point own{0, no_value};
  e_.b.outside(e_.depth_of(column), [&] { own = this->column(column); });
  return element(layout_.streamed[operand].value, {member * layout_.columns + own.index, own.mask}, place);
}

}  // namespace tfc::compiler
