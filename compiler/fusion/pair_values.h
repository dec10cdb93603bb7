#pragma once

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// The values that have an element for each row and column of a chain. To store one would undo what the chain is for.
class PairValues {
 public:
  explicit PairValues(const ir::Graph& graph);

  bool has(ir::Value v) const { return is_pair_[v]; }
  /// Such a value cannot be computed anywhere else.
  bool has_dots(ir::Value v) const { return has_dots_[v]; }

 private:
  void add_source(const ir::Graph& graph, ir::Value v, int64_t least_elements);

  std::vector<bool> is_pair_, has_dots_;
};

}  // namespace tfc::compiler
