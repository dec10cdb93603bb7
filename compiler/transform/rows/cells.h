#pragma once

// Where the elements of a value lie once all rows are laid end to end, and how to read another value from there.
//
// With rows of lengths 2 and 3, a value that one row sees as [n, 8] has 5 cells, and the *flat* shape [5, 8]. One that
// a row sees as [n, n] has 4 + 9 cells, and the flat shape [13].

#include <map>

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// The rows of one `map_rows`.
class RowSet {
 public:
  RowSet(Builder& builder, const Node& map_rows);

  /// The cells of all rows, for some ragged axes. With none, each row is one cell.
  struct Grid {
    Sizes extents;  ///< Of the ragged axes.
    Size cells;     ///< How many there are in all rows.
    Value offsets;  ///< Where each row's cells start, and where the last row's end.
    /// For each cell, its row, and whether it has one. An argument may have cells outside all rows: their `row` is
    /// `count`.
    Value row, is_inside;
  };
  Grid grid(const Sizes& extents) const;

  bool is_ragged(const Size& size) const;
  /// The size's value for each row, as a vector, or as a scalar if it is not ragged.
  Value for_each_row(const Size& size) const;
  /// Gives each cell its row's entry of `per_row`, and 0 to the cells outside all rows.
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
  /// Makes a compact tensor (see chain/compact.h) of a vector with an entry for each cell.
  Value spread(Value per_cell) const;
  Value whole(Value x) const { return b_.broadcast(x, flat_shape); }

  /// For each element of the space, x at these coordinates, which are sizes in `index`. Outside x, the value is
  /// arbitrary.
  Value read(const RowValue& x, const Sizes& coordinates) const;
  /// x is a scalar or has this shape.
  Value read(const RowValue& x) const { return read(x, x.shape.empty() ? Sizes{} : index); }
  /// Where `read` would read: two indices into x's value, once that is reshaped to [cells, everything else].
  Values locate(const RowValue& x, const Sizes& coordinates) const;
  /// The axis of the flat shape that a fixed axis becomes.
  int flat_axis(size_t axis) const;
  bool is_ragged(size_t axis) const { return is_ragged_[axis]; }

 private:
  /// A shape and coordinates in it, each split into the ragged axes and the fixed ones.
  struct SplitIndex {
    Sizes extents, ragged, fixed_shape, fixed;
  };
  SplitIndex split_index(const RowValue& x, const Sizes& coordinates) const;
  Value cell_of(const SplitIndex& index_parts) const;
  std::optional<AffineView> along_fixed_axes(const Size& position) const;
  bool varies_within_cell(const Size& size) const;

  const RowSet& rows_;
  Builder& b_;
  std::vector<bool> is_ragged_;
  Size own_cell_;  ///< The number of an element's cell within its row.
  std::map<int, Value> tensors_;
  std::vector<int> fixed_symbols_, data_symbols_;
};

}  // namespace tfc::ir
