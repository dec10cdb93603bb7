#pragma once

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// The values that have an element for each row and column of a chain, such as attention's scores. A chain exists to
/// keep those out of memory, so placement inlines them.
class PairValues {
 public:
  explicit PairValues(const ir::Graph& graph);

  bool has(ir::Value v) const { return is_pair_[v]; }
  /// Whether it depends on an Op::dots, which only a chain's kernel can compute.
  bool has_dots(ir::Value v) const { return has_dots_[v]; }

 private:
  void add_source(const ir::Graph& graph, ir::Value v, int64_t least_elements);

  std::vector<bool> is_pair_, has_dots_;
};

}  // namespace tfc::compiler
