#pragma once

// The values that get a buffer because an op needs them in memory, however cheap they are to compute: a loop's
// carries, a user's kernel's operands, and those that a product would otherwise gather again for each tile.

#include "compiler/cluster/context.h"
#include "compiler/fusion/operand_demands.h"
#include "compiler/fusion/prices.h"

namespace tfc::compiler {

/// Whether the op makes its elements out of nothing, as a constant does.
bool needs_no_buffer(ir::Op op);

/// Records its decisions in `placement`.
class RequiredBuffers {
 public:
  RequiredBuffers(const ir::Graph& graph, const TargetInfo& target, const OperandDemands& demands, Placement& placement)
      : graph_(graph), target_(target), prices_(target), demands_(demands), placement_(placement) {}

  /// Gives a buffer to the storage behind `v`.
  void pin(ir::Value v);
  /// Gives buffers to the operands that an op needs in memory.
  void pin_operands(ir::Value v);

 private:
  double elements(ir::Value v) const { return typical_elements(graph_, v); }
  void pin_unless_on_host(ir::Value v, ir::Value receiver);
  void store_rows(ir::Value operand);
  bool outweighs_launch(ir::Value v) const;
  void lay_out_operand(ir::Value contract, size_t which);
  bool is_after_chain(ir::Value v) const;
  void store_image(ir::Value image);
  bool outweighs_launches(ir::Value contract) const;
  bool is_scattered(ir::Value view) const;

  const ir::Graph& graph_;
  const TargetInfo& target_;
  Prices prices_;
  const OperandDemands& demands_;
  Placement& placement_;
};

}  // namespace tfc::compiler
