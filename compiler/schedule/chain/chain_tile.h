#pragma once

// Which rows and columns one group of a chain takes.

#include "compiler/schedule/config.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

struct ChainTiling {
  int64_t rows, columns;
  /// With several, as many groups share each tile of rows, and each takes a stretch of its columns.
  int64_t parts;

  /// The tiles of rows in one member. With segments this is an upper bound, since each segment starts a new tile, so
  /// some groups find no rows.
  ir::Size row_tiles(const ChainLayout& layout) const;
  ir::Size groups(const ChainLayout& layout) const { return layout.members * row_tiles(layout) * parts; }
  /// "chain: tiles of 128 by 64", with `method` after the tiles.
  std::string name(const ChainLayout& layout, std::string_view method) const;
};

/// The numbers of parts that are worth trying, starting with 1, on a machine that runs `resident_groups` groups at
/// once.
std::vector<int> chain_part_counts(const ChainLayout& layout, int64_t rows, int64_t columns, double resident_groups);

class ChainTile {
 public:
  ChainTile(ElementEmitter& e, const ChainLayout& layout, const ChainTiling& tiling);

  ir::Size member, part;
  ir::Size first_row;                ///< Within the member.
  ir::Size row_limit, column_limit;  ///< The ends of this segment, or of the member if there are no segments.
  ir::Size steps;                    ///< How many tiles of columns the group takes.
  ir::Size last_end;                 ///< The greatest end of a row's range.

  /// The first column of a step. For a step from `steps` on, it may lie beyond the columns.
  ir::Size start_of(const ir::Size& step) const;
  /// A row of the tile, among the rows of all members.
  Point row(const ir::Size& in_tile) const;
  /// A column, whose mask fails beyond this segment's end.
  Point column(const ir::Size& column) const;
  /// The range of columns of a row of the tile. A row beyond the limit gets the last row's range.
  std::pair<ir::Size, ir::Size> range(const ir::Size& in_tile) const;
  /// An operand's element, or 0 outside this segment and the operand's rows.
  ir::Value resident_element(size_t operand, const ir::Size& in_tile, const ir::Size& place) const;
  ir::Value streamed_element(size_t operand, const ir::Size& column, const ir::Size& place) const;

 private:
  ir::Size find_tile();
  void find_segment(const ir::Size& tile);
  void find_columns();
  ir::Value element(ir::Value operand, const Point& row, const ir::Size& place) const;

  ElementEmitter& e_;
  const ChainLayout& layout_;
  ChainTiling tiling_;
  ir::Size origin_ = 0;      ///< The segment's first column.
  ir::Size first_step_ = 0;  ///< The group's first tile of columns, counted from the origin.
};

}  // namespace tfc::compiler
