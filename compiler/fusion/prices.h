#pragma once

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::compiler {

/// The machine's figures in one unit: the time of one instruction on one element. Placement needs prices of its own,
/// since it runs before there are clusters to estimate.
struct Prices {
  explicit Prices(const TargetInfo& target);

  double instruction_rate;  ///< Of the whole machine.
  double byte;              ///< Reading or writing one byte of memory.
  double launch;            ///< A whole extra kernel.
  double hidden_compute;    ///< What a kernel that waits for memory computes for free.
  double scalar_reuse;      ///< How many elements share one evaluation of a scalar.
  double tile;              ///< How many products share one evaluation of a contraction's operand.
  double hidden_scalar;     ///< What a scalar's evaluation may cost unnoticed.
};

/// The elements of a value at the typical sizes, and at least 1. An op with several results counts as its first.
double typical_elements(const ir::Graph& graph, ir::Value v);

}  // namespace tfc::compiler
