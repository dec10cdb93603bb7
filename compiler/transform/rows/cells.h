#pragma once

// Where the elements of a value lie once all rows are laid end to end, and how to read another value from there.

#include <map>

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// The rows of one `map_rows`.
class RowSet {
 public:
  RowSet(Builder& builder, const Node& map_rows);

  /// The cells of all rows, for some ragged axes. With none, each row is one cell.
  struct Grid {
    Sizes extents;
    Size cells;
    Value offsets;
    /// For each cell. One that lies outside all rows, as an argument's may, has the number of rows for its row.
    Value row, is_inside;
  };
  Grid grid(const Sizes& extents) const;

  bool is_ragged(const Size& size) const;
  /// A vector with its value for each row, or a scalar.
  Value for_each_row(const Size& size) const;
  /// For each cell, from a vector for the rows, and 0 outside them.
  Value for_each_cell(const Grid& grid, Value per_row) const;

  Builder& b;
  Size count;

 private:
  Values offsets_;
  Sizes lengths_, totals_;
};

/// A value of a row's function.
struct RowValue {
  Value value;
  Sizes shape;  ///< As the function sees it.
  /// Whether it is the same for all rows, and has that shape. Otherwise it has the cells, and then the fixed axes.
  bool is_shared;
};

/// The elements of a shape, for all rows.
class CellSpace {
 public:
  /// `as_ragged` names an axis that counts as ragged whatever its size.
  CellSpace(const RowSet& rows, Sizes own_shape, int as_ragged = -1);

  const Sizes shape;
  Sizes flat_shape;
  RowSet::Grid grid;
  Sizes index;  ///< A symbol for each axis.

  /// A symbol for a flat tensor of integers.
  Size symbol_for(Value x);
  /// A size in those symbols and the rows' lengths, as a compact tensor.
  Value evaluate(const Size& size) const;
  /// Of a vector for the cells, a compact tensor.
  Value spread(Value per_cell) const;
  Value whole(Value x) const { return b_.broadcast(x, flat_shape); }

  /// For each element, that of x at these coordinates. If those lie outside x, it is anything.
  Value read(const RowValue& x, const Sizes& coordinates) const;
  /// x is a scalar or has this shape.
  Value read(const RowValue& x) const { return read(x, x.shape.empty() ? Sizes{} : index); }
  /// The same as indices into x's value, once that has an axis of cells and one for all the rest.
  Values locate(const RowValue& x, const Sizes& coordinates) const;
  /// The place of an axis that is not ragged among the flat ones.
  int flat_axis(size_t axis) const;
  bool is_ragged(size_t axis) const { return is_ragged_[axis]; }

 private:
  struct Parted {
    Sizes extents, ragged, fixed_shape, fixed;
  };
  Parted parted(const RowValue& x, const Sizes& coordinates) const;
  Value cell_of(const Parted& place) const;
  std::optional<AffineView> along_fixed_axes(const Size& position) const;
  bool varies_within_cell(const Size& size) const;

  const RowSet& rows_;
  Builder& b_;
  std::vector<bool> is_ragged_;
  Size own_cell_;  ///< Among its row's.
  std::map<int, Value> tensors_;
  std::vector<int> fixed_symbols_, data_symbols_;
};

}  // namespace tfc::ir
