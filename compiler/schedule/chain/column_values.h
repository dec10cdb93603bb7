#pragma once

// What a chain's terms take from each column, such as the totals of the queries in the gradient for the keys. On a GPU,
// one thread computes that for each column of the next step, and leaves it in group memory for all rows.

#include "compiler/schedule/chain/chain_rows.h"

namespace tfc::compiler {

class ColumnValues {
 public:
  /// It has room for two steps, whose slots are 0 and 1.
  ColumnValues(ElementEmitter& e, const ChainLayout& layout, const ChainTile& tile, int64_t columns);
  static int64_t group_bytes(const Problem& problem, int64_t columns);

  /// This thread's share of the step that starts there.
  ir::Values fetch(const ir::Size& start) const;
  void store(const ir::Size& slot, const ir::Values& fetched) const;
  /// A barrier must lie between this and the store.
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
