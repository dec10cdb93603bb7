#pragma once

// This folder has the schedules of matrix products, [m, k] @ [k, n], whose axis k is the *depth*. In all but the
// library's, a group computes one tile of the result at a time, and runs the epilogue on it before anything is stored.
//
//   cpu_product         a CPU; cpu_blocking lists its candidates, and cpu_packing reads its operands
//   gpu_product         a GPU without tensor cores
//   warp_product        the tensor cores of sm_80 and later
//   warpgroup_product   those of sm_90; matrix_product, matrix_operand and tile_totals serve both
//   library_product     cuBLASLt
//
// This header has what they share. The folder may use the rest of schedule/, the layers below that, and runtime/.

#include "compiler/ir/kernel_access.h"
#include "compiler/schedule/config.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

/// [batch, m, k] @ [batch, k, n], with all leading axes flattened into one. A *member* is one matrix of the batch.
struct ProductSizes {
  ProductSizes(const ir::Graph& graph, ir::Value contract);

  ir::Size batch, m, n, k;
  DType accumulator;
};

/// The result, cut into tiles of `rows` by `columns`. With several `parts` (split-K), that many groups share each tile,
/// and each sums a stretch of the depth.
struct TileGrid {
  TileGrid(const ProductSizes& product, int64_t tile_rows, int64_t tile_columns, int64_t depth_parts = 1);

  ProductSizes sizes;
  int64_t rows, columns, parts;
  ir::Size down, across;  ///< How many tiles one member has in each direction.
  ir::Size count;         ///< The tiles of all members, once for each part.
};

/// The tile of the grid that has a given number, as indices in a kernel.
class ProductTile {
 public:
  ProductTile(ElementEmitter& e, const TileGrid& grid, const ir::Size& number);

  ir::Size part, member, first_row, first_column;

  /// The steps along the depth that this part takes, of the given number in all.
  struct Stretch {
    ir::Size first, count;
  };
  Stretch stretch(const ir::Size& steps) const;

  /// The position of an element of the result. Here rows and columns count from the tile's corner.
  Point result(const ir::Size& row, const ir::Size& column) const;
  /// The same element's position in the transpose of the result, with the batch taken as further rows.
  Point in_transpose(const ir::Size& row, const ir::Size& column) const;
  /// A row of the tile as a row of the whole batch, and a column of the tile as a column of the result.
  Point row_of_all(const ir::Size& row) const;
  Point column_of_all(const ir::Size& column) const;
  /// The position of the first element of a row that exists.
  ir::Size start_of_row(const ir::Size& row) const;

 private:
  ElementEmitter& e_;
  const TileGrid& grid_;
};

/// The line of a tile that a thread copies, and its place in that line. Each gets a symbol of its own. Otherwise the
/// algebra would merge the two back into one index, so that a convolution's pixel would seem to depend on the depth,
/// and the divisions that find the pixel could not be hoisted out of the loop.
struct CopyingThread {
  CopyingThread(ElementEmitter& e, const ir::Size& thread, int64_t threads, int64_t threads_per_line);

  ir::Size line, place;
};

/// Rewrites a `position` along a line, counted in `unit`s, as run * length + place, where the line is made of runs such
/// as the channels of each tap. The run and the place get symbols of their own, as in CopyingThread.
ir::Size in_runs(ElementEmitter& e, const OperandLayout& operand, const ir::Size& position, int64_t unit);

/// An operand's element in a dtype that holds it, and 0 outside the matrix. `index` is a row of a left operand or a
/// column of a right one.
ir::Value operand_element(ElementEmitter& e, const OperandLayout& operand, const ir::Size& member,
                          const ir::Size& index, const ir::Size& depth, DType dtype);
/// The first element's access, if the elements are loads under one mask that fill a *chunk*: 16 aligned bytes of the
/// device's memory.
std::optional<ir::Access> as_chunk(const ir::Graph& kernel, const ir::Values& elements);
/// Packs elements that have four bytes in all into a u32, with the first in the lowest bits.
ir::Value packed_word(ir::Builder& b, const ir::Values& elements);
ir::Value multiply_add(ir::Builder& b, ir::Value x, ir::Value y, ir::Value sum);

/// Tells the emitter the products' elements at these points. `sums` has all those of the first product, and then those
/// of the next.
void provide_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const ir::Values& sums);
/// Does that, and then runs the epilogue at the points.
void finish_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const ir::Values& sums);

/// The scratch buffer in which the parts of a split depth leave their sums for `add_parts`.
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
/// The launch that adds up the parts' sums in their order, and runs the epilogue. `scratch` is the number of the
/// cluster's scratch buffer that holds the sums.
Launch add_parts(const Problem& problem, int64_t parts, DType accumulator, int scratch = 0);
Usage add_parts_usage(const Problem& problem, int64_t parts);
/// The numbers of parts that are worth trying, starting with 1. They suit a machine that runs `resident_groups` groups
/// at once, where the depth has `steps` steps.
std::vector<int> part_counts(const Problem& problem, const TileGrid& grid, double steps, double resident_groups);

/// The usage that every schedule with tiles of `rows` by `columns` has: the epilogue, and the bytes of the operands.
Usage usage_of_tiles(const Problem& problem, int threads, double rows, double columns);
/// If the depth is split, replaces the epilogue in `usage` by stores of the partial sums.
Usage with_partial_sums(const Problem& problem, Usage usage, const TileGrid& grid);
/// "contraction: tiles of 64 by 128, depth in 3 parts", with `method` after the tiles.
std::string product_name(const TileGrid& grid, std::string_view method);

/// Gives at least one unit, even for 0.
inline int64_t round_up(int64_t value, int64_t unit) { return (std::max<int64_t>(value, 1) + unit - 1) / unit * unit; }

}  // namespace tfc::compiler
