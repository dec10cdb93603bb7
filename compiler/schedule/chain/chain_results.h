#pragma once

// What becomes of a chain's results. A group leaves them in its memory, and then goes through them row by row, so that
// the cluster's other items read and write whole vectors. Parts leave theirs in the device's memory, for a second
// launch.

#include "compiler/schedule/chain/chain_rows.h"

namespace tfc::compiler {

/// Where a tile's sums lie in group memory: each row has those of all products side by side.
struct StagedSums {
  StagedSums(const ChainLayout& layout, int64_t multiple, int64_t gap);

  ir::Size place(size_t product, const ir::Size& row, const ir::Size& column) const {
    return row * pitch + starts[product] + column;
  }

  std::vector<int64_t> starts;
  int64_t pitch = 0;
};

class ChainResults {
 public:
  /// `sum` loads a product's sum for a row of the tile and a column.
  using SumLoader = FunctionRef<ir::Value(size_t product, const ir::Size& row, const ir::Size& column)>;

  ChainResults(ElementEmitter& e, const Problem& problem, const ChainTiling& tiling);

  /// Keeps what has been found for a row of the tile, where the mask holds.
  void stage_row(const Point& row, const ir::Values& found) const;
  /// After a barrier, all threads finish the tile.
  void finish(const ChainTile& tile, SumLoader sum) const;

 private:
  ElementEmitter& e_;
  const Problem& problem_;
  ChainTiling tiling_;
  std::vector<Buffer> staged_rows_;
  std::vector<Buffer> of_parts_;  ///< For each result, if there are parts.
};

int64_t staged_row_bytes(const Problem& problem, int64_t rows);

/// The groups and bytes of a chain's launch, and the work of finishing.
Usage chain_usage(const Problem& problem, const ChainTiling& tiling, int threads);
/// With the launch that combines the parts, if there are any.
Usages with_parts(const Problem& problem, const ChainTiling& tiling, const Usage& usage);
Launches with_parts(const Problem& problem, const ChainTiling& tiling, Launch launch);

}  // namespace tfc::compiler
