#pragma once

// What the schedules of matrix products share: a group computes one tile of the result at a time.

#include "compiler/ir/kernel_access.h"
#include "compiler/schedule/config.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

struct ProductSizes {
  ProductSizes(const ir::Graph& graph, ir::Value contract);

  ir::Size batch, m, n, k;
  DType accumulator;
};

/// With several `parts`, as many groups share each tile, and each sums a stretch of the depth.
struct TileGrid {
  TileGrid(const ProductSizes& product, int64_t tile_rows, int64_t tile_columns, int64_t depth_parts = 1);

  ProductSizes sizes;
  int64_t rows, columns, parts;
  ir::Size down, across;
  ir::Size count;  ///< Of all members and parts.
};

class ProductTile {
 public:
  ProductTile(ElementEmitter& e, const TileGrid& grid, const ir::Size& number);

  ir::Size part, member, first_row, first_column;

  /// This part's share of so many steps along the depth.
  struct Stretch {
    ir::Size first, count;
  };
  Stretch stretch(const ir::Size& steps) const;

  /// The position of an element of the result. Here rows and columns count from the tile's corner.
  Point result(const ir::Size& row, const ir::Size& column) const;
  /// The same element's in the transpose of the result, with the batch taken as further rows.
  Point in_transpose(const ir::Size& row, const ir::Size& column) const;
  /// Among the rows of the whole batch, and among all columns.
  Point row_of_all(const ir::Size& row) const;
  Point column_of_all(const ir::Size& column) const;
  /// The position of the first element of a row that exists.
  ir::Size start_of_row(const ir::Size& row) const;

 private:
  ElementEmitter& e_;
  const TileGrid& grid_;
};

/// Where a thread copies in a tile. As symbols of their own, the two cannot merge back into one index, which would tie
/// a window's pixel to the depth and keep its divisions inside the loop.
struct CopyingThread {
  CopyingThread(ElementEmitter& e, const ir::Size& thread, int64_t threads, int64_t in_a_line);

  ir::Size line, place;
};

/// The same `position` along a line, counted in `unit`s. If the line is made of runs, such as the channels of each tap,
/// the run and the place in it are symbols of their own, for the same reason.
ir::Size in_runs(ElementEmitter& e, const OperandLayout& operand, const ir::Size& position, int64_t unit);

/// An operand's element in a dtype that holds it, and 0 outside the matrix. `index` is a row of a left operand or a
/// column of a right one.
ir::Value operand_element(ElementEmitter& e, const OperandLayout& operand, const ir::Size& member,
                          const ir::Size& index, const ir::Size& depth, DType dtype);
/// The first of these loads, if they take 16 aligned bytes of the device's memory under one mask.
std::optional<ir::Access> as_chunk(const ir::Graph& kernel, const ir::Values& elements);
/// Elements of four bytes in all, with the first in the lowest bits.
ir::Value packed_word(ir::Builder& b, const ir::Values& elements);
ir::Value multiply_add(ir::Builder& b, ir::Value x, ir::Value y, ir::Value sum);

/// Settles the products' elements. `sums` has all those of the first product, and then those of the next.
void provide_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const ir::Values& sums);
/// Also runs the cluster's items on them.
void finish_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const ir::Values& sums);

/// Where the parts leave their sums for `add_parts`.
class PartialSums {
 public:
  PartialSums(ElementEmitter& e, const Cluster& cluster, const TileGrid& grid);
  void store(const ProductTile& tile, const ir::Size& product, const Point& at, ir::Value sum) const;

 private:
  ElementEmitter& e_;
  int64_t products_;
  ir::Size elements_;
  Buffer buffer_;
};
/// Adds up the parts' sums in their order, and finishes the totals. The sums are the cluster's scratch with this
/// number.
Launch add_parts(const Problem& problem, int64_t parts, DType accumulator, int scratch = 0);
Usage add_parts_usage(const Problem& problem, int64_t parts);
/// 1, and the numbers of parts with which a small result of a long sum fills so many places for groups.
std::vector<int> part_counts(const Problem& problem, const TileGrid& grid, double steps, double places);

/// What all schedules of a product use, with tiles of `rows` by `columns`: the work on the results, and memory.
Usage usage_of_tiles(const Problem& problem, int threads, double rows, double columns);
/// Takes the work on the results out of it, and has the parts' sums stored in their place.
Usage with_partial_sums(const Problem& problem, Usage usage, const TileGrid& grid);
/// "contraction: tiles of 64 by 128, depth in 3 parts", with `method` after the tiles.
std::string product_name(const TileGrid& grid, std::string_view method);

inline int64_t round_up(int64_t value, int64_t unit) { return (std::max<int64_t>(value, 1) + unit - 1) / unit * unit; }

}  // namespace tfc::compiler
