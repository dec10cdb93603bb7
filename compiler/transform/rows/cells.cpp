#include "compiler/transform/rows/cells.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/transform/chain/compact.h"
#include "compiler/transform/size_ops.h"

namespace tfc::ir {
namespace {

/// Symbols from here on stand for indices, and are in no graph.
constexpr int first_index_symbol = 1 << 28;

}  // namespace

RowSet::RowSet(Builder& builder, const Node& map_rows)
    : b(builder),
      offsets_(MapRowsOp(map_rows).offsets()),
      lengths_(MapRowsOp(map_rows).lengths()),
      totals_(MapRowsOp(map_rows).totals()) {
  count = b.shape(offsets_[0])[0] - 1;
}

bool RowSet::is_ragged(const Size& size) const {
  return std::ranges::any_of(lengths_,
                             [&](const Size& length) { return size.has_symbol(length.as_symbol().value_or(0)); });
}

Value RowSet::for_each_row(const Size& size) const {
  return as_tensor(b, size, [&](int id) {
    const auto found = std::ranges::find(lengths_, std::optional(id), &Size::as_symbol);
    if (found == lengths_.end()) return no_value;
    const Value offsets = offsets_[found - lengths_.begin()];
    return b.apply(Op::sub, b.slice(offsets, 0, 1, count), b.slice(offsets, 0, 0, count));
  });
}

Value RowSet::for_each_cell(const Grid& grid, Value per_row) const {
  if (b.shape(per_row).empty()) return per_row;
  if (grid.extents.empty()) return b.slice(per_row, 0, 0, count);
  return b.gather(per_row, {grid.row}, grid.is_inside, Bounds::trusted);
}

RowSet::Grid RowSet::grid(const Sizes& extents) const {
  const Size each = product(extents);
  const Value numbers = b.iota({count + 1}, 0);
  if (!is_ragged(each)) {
    const Size cells = count * each;
    return {extents, cells, b.apply(Op::mul, numbers, b.size(each)),
            b.apply(Op::floor_div, b.iota({cells}, 0), b.size(each)), b.truth(true)};
  }

  Grid grid{extents, 0, no_value, no_value, no_value};
  // If a row has `slope * length + rest` cells, the total follows from the sizes. Any other total takes a scan, and the
  // host must wait for its result.
  for (size_t i = 0; i < lengths_.size(); ++i) {
    const std::optional<Size> slope = stride_of(each, lengths_[i].as_symbol().value_or(0));
    const Size rest = each - slope.value_or(0) * lengths_[i];
    if (!slope || is_ragged(*slope) || is_ragged(rest) || slope->range().min < 0 || rest.range().min < 0) continue;
    grid.offsets =
        b.apply(Op::add, b.apply(Op::mul, offsets_[i], b.size(*slope)), b.apply(Op::mul, numbers, b.size(rest)));
    grid.cells = *slope * totals_[i] + rest * count;
  }
  if (grid.offsets == no_value) {
    const Value counts = b.apply(Op::max, b.broadcast(for_each_row(each), {count}), b.size(0));
    grid.offsets = b.scan(Op::add, b.pad(counts, b.size(0), 0, 1, count + 1));
    const int64_t typical = b.graph().typical(count) * std::max<int64_t>(b.graph().typical(each), 1);
    grid.cells = b.read_size(b.gather(grid.offsets, {b.size(count)}, b.truth(true), Bounds::trusted),
                             {0, int64_t{1} << 60}, typical);
  }
  const Value ids = b.add({Op::segment_ids, {i64, {grid.cells}}, {grid.offsets}});
  const Value cell = b.iota({grid.cells}, 0);
  const auto offset = [&](const Size& row) {
    return b.gather(grid.offsets, {b.size(row)}, b.truth(true), Bounds::trusted);
  };
  grid.is_inside = b.apply(Op::bit_and, b.apply(Op::le, offset(0), cell), b.apply(Op::lt, cell, offset(count)));
  grid.row = b.select(grid.is_inside, ids, b.size(count));
  return grid;
}

CellSpace::CellSpace(const RowSet& rows, Sizes own_shape, int as_ragged)
    : shape(std::move(own_shape)), rows_(rows), b_(rows.b) {
  Sizes extents, coordinates;
  flat_shape = {0};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    is_ragged_.push_back(axis == as_ragged || rows.is_ragged(shape[axis]));
    index.push_back(shape[axis] == 1 ? 0 : Size::index(first_index_symbol + axis, shape[axis]));
    if (is_ragged_.back()) {
      extents.push_back(shape[axis]);
      coordinates.push_back(index.back());
    } else {
      flat_shape.push_back(shape[axis]);
    }
  }
  grid = rows.grid(extents);
  flat_shape[0] = grid.cells;
  own_cell_ = flatten(coordinates, extents);

  Value rest = b_.apply(Op::sub, b_.iota({grid.cells}, 0), rows.for_each_cell(grid, grid.offsets));
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    Value& coordinate = tensors_[first_index_symbol + axis];
    if (!is_ragged_[axis]) {
      coordinate = compact(b_.graph(), b_.iota(flat_shape, flat_axis(axis)));
      fixed_symbols_.push_back(first_index_symbol + axis);
      continue;
    }
    const bool is_outermost = std::find(is_ragged_.begin(), is_ragged_.end(), true) - is_ragged_.begin() == axis;
    const Value extent = rows.for_each_cell(grid, rows.for_each_row(shape[axis]));
    coordinate = spread(is_outermost ? rest : b_.apply(Op::mod, rest, extent));
    rest = b_.apply(Op::floor_div, rest, extent);
  }
}

int CellSpace::flat_axis(size_t axis) const {
  return 1 + static_cast<int>(std::count(is_ragged_.begin(), is_ragged_.begin() + static_cast<ptrdiff_t>(axis), false));
}

Value CellSpace::spread(Value per_cell) const {
  return b_.shape(per_cell).empty() ? per_cell
                                    : b_.reshape(per_cell, joined({grid.cells}, Sizes(flat_shape.size() - 1, 1)));
}

Size CellSpace::symbol_for(Value x) {
  const int id = first_index_symbol + static_cast<int>(tensors_.size());
  tensors_[id] = b_.cast(x, i64);
  data_symbols_.push_back(id);
  return Size::symbol(id, {});
}

Value CellSpace::evaluate(const Size& size) const {
  return as_tensor(b_, size, [&](int id) {
    if (id >= first_index_symbol) return tensors_.at(id);
    const Size symbol = b_.graph().symbols[id].size;
    return rows_.is_ragged(symbol) ? spread(rows_.for_each_cell(grid, rows_.for_each_row(symbol))) : no_value;
  });
}

CellSpace::SplitIndex CellSpace::split_index(const RowValue& x, const Sizes& coordinates) const {
  SplitIndex index_parts;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (rows_.is_ragged(x.shape[axis])) {
      index_parts.extents.push_back(x.shape[axis]);
      index_parts.ragged.push_back(coordinates[axis]);
    } else {
      index_parts.fixed_shape.push_back(x.shape[axis]);
      index_parts.fixed.push_back(coordinates[axis]);
    }
  }
  return index_parts;
}

Value CellSpace::cell_of(const SplitIndex& index_parts) const {
  const Size in_row = flatten(index_parts.ragged, index_parts.extents);
  if (product(index_parts.extents) == product(grid.extents) && in_row == own_cell_)
    return spread(b_.iota({grid.cells}, 0));
  if (index_parts.extents.empty()) return spread(grid.row);
  return apply_compact(b_, Op::add,
                       {spread(rows_.for_each_cell(grid, rows_.grid(index_parts.extents).offsets)), evaluate(in_row)});
}

bool CellSpace::varies_within_cell(const Size& size) const {
  return size.any_symbol(
      [&](int id) { return std::ranges::count(fixed_symbols_, id) + std::ranges::count(data_symbols_, id) > 0; });
}

/// The position as strides along the flat axes, with 0 for the cells, if it is the same for all of those.
std::optional<AffineView> CellSpace::along_fixed_axes(const Size& position) const {
  const auto is_plain = [&](const Size& size) {
    return !rows_.is_ragged(size) && !size.any_symbol([](int id) { return id >= first_index_symbol; });
  };
  AffineView view{flat_shape, {0}, position};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_ragged_[axis]) continue;
    const std::optional<Size> stride = stride_of(position, first_index_symbol + static_cast<int>(axis));
    if (!stride || !is_plain(*stride)) return std::nullopt;
    view.strides.push_back(*stride);
    view.offset = view.offset - index[axis] * *stride;
  }
  return is_plain(view.offset) ? std::optional(view) : std::nullopt;
}

Values CellSpace::locate(const RowValue& x, const Sizes& coordinates) const {
  const SplitIndex index_parts = split_index(x, coordinates);
  return {whole(x.is_shared ? b_.size(0) : cell_of(index_parts)),
          whole(evaluate(rejoin(flatten(index_parts.fixed, index_parts.fixed_shape))))};
}

Value CellSpace::read(const RowValue& x, const Sizes& coordinates) const {
  if (x.is_shared && x.shape.empty()) return whole(x.value);
  const SplitIndex index_parts = split_index(x, coordinates);
  const Size block = product(index_parts.fixed_shape);
  std::optional<AffineView> view = along_fixed_axes(rejoin(flatten(index_parts.fixed, index_parts.fixed_shape)));
  if (view && x.is_shared) return whole(b_.strided(x.value, *view));

  const Value table = b_.reshape(x.value, {x.is_shared ? 1 : b_.shape(x.value)[0], block});
  if (!view || varies_within_cell(flatten(index_parts.ragged, index_parts.extents)))
    return b_.gather(table, locate(x, coordinates), b_.truth(true), Bounds::drop);
  const Value cell = b_.reshape(cell_of(index_parts), {grid.cells});
  view->strides[0] = block;
  return b_.strided(cell == b_.iota({grid.cells}, 0) ? x.value : b_.gather(table, {cell}, b_.truth(true), Bounds::drop),
                    *view);
}

}  // namespace tfc::ir
