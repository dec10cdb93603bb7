#pragma once

// A chain's epilogue. A group *stages* its results in group memory, and then goes through them row by row, so that the
// epilogue reads and writes whole vectors. If the columns are split into parts, each part leaves its results in the
// device's memory instead, and a second launch combines them and runs the epilogue.

#include "compiler/schedule/chain/chain_rows.h"

namespace tfc::compiler {

/// Where a tile's sums lie in group memory: each row has those of all products side by side.
struct StagedSums {
  /// Each product's width is rounded up to a `multiple`, and each row ends in a `gap` against bank conflicts.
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

  /// Stages the final state of a row of the tile, where the mask holds.
  void stage_row(const Point& row, const ir::Values& state) const;
  /// Runs the epilogue on the tile, or stores this part's results. All threads must call it, after a barrier.
  void finish(const ChainTile& tile, SumLoader sum) const;

 private:
  ElementEmitter& e_;
  const Problem& problem_;
  ChainTiling tiling_;
  std::vector<Buffer> staged_rows_;
  std::vector<Buffer> of_parts_;  ///< For each result, if there are parts.
};

/// The group memory that the staged states of so many rows take.
int64_t staged_row_bytes(const Problem& problem, int64_t rows);

/// The groups and bytes of a chain's launch, and the work of finishing.
Usage chain_usage(const Problem& problem, const ChainTiling& tiling, int threads);
/// Adds the launch that combines the parts, if there are several.
Usages with_parts(const Problem& problem, const ChainTiling& tiling, const Usage& usage);
Launches with_parts(const Problem& problem, const ChainTiling& tiling, Launch launch);

}  // namespace tfc::compiler
