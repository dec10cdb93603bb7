#pragma once

#include "compiler/fusion/demand.h"
#include "compiler/fusion/pair_values.h"
#include "compiler/fusion/prices.h"

namespace tfc::compiler {

/// Each op's rule for passing a Demand on. A broadcast of [n, 1] to [n, 100] asks 100 times as often as it is asked, a
/// slice of a half asks half as often, and a product asks once for each tile.
class OperandDemands {
 public:
  OperandDemands(const ir::Graph& graph, const TargetInfo& target, const PairValues& pairs)
      : graph_(graph), target_(target), prices_(target), pairs_(pairs) {}

  /// What a demand on `v` means for its operand number `which`.
  Demand on_operand(ir::Value v, size_t which, Demand demand) const;

 private:
  double elements(ir::Value v) const { return typical_elements(graph_, v); }
  bool spreads_over_short_axis(ir::Value broadcast) const;

  const ir::Graph& graph_;
  const TargetInfo& target_;
  Prices prices_;
  const PairValues& pairs_;
};

}  // namespace tfc::compiler
