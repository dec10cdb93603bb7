#pragma once

// The values in a chain's terms that depend on the column alone. For example, in attention's gradient for the keys each
// column is a query, and has that query's softmax total. On a GPU, one thread computes them for each column of a step,
// and leaves them in group memory for all rows.

#include "compiler/schedule/chain/chain_rows.h"

namespace tfc::compiler {

class ColumnValues {
 public:
  /// It has room for two steps, whose slots are 0 and 1.
  ColumnValues(ElementEmitter& e, const ChainLayout& layout, const ChainTile& tile, int64_t columns);
  static int64_t group_bytes(const Problem& problem, int64_t columns);

  /// Computes this thread's share of the step whose first column is `start`.
  ir::Values fetch(const ir::Size& start) const;
  void store(const ir::Size& slot, const ir::Values& fetched) const;
  /// Loads the values for these cells, and provides them to `rows`. A barrier must lie between `store` and this.
  void provide(ChainRows& rows, const ir::Size& slot, const std::vector<ChainRows::Cell>& cells) const;

 private:
  Points own_columns() const;

  ElementEmitter& e_;
  const ChainLayout& layout_;
  const ChainTile& tile_;
  int64_t columns_;
  std::vector<Buffer> buffers_;
};

}  // namespace tfc::compiler
