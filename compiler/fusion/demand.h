#pragma once

// How the users of a value ask for its elements.

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// One way in which a value is asked for. Users on the same path ask for the same element at the same time.
struct Demand {
  uint64_t path;
  double ratio;            ///< Evaluations per element.
  bool is_certain = true;  ///< False if the ratio only stands for "many".

  /// The reduction that asks, if one subgroup can span the last axis of its results.
  ir::Value spanned = ir::no_value;
  /// The axis of this value that the subgroup's lanes run along, or -1 if they all ask for one element.
  int lane_axis = -1;
};
using Demands = std::vector<Demand>;

/// Completes `of_operand` with what becomes of the lanes between a user and that operand.
Demand with_lanes(const ir::Graph& graph, ir::Value user, size_t which, const Demand& of_user, Demand of_operand);
/// Whether the lanes that all ask for one result of this reduction can share its work.
bool can_nest(const ir::Graph& graph, ir::Value reduce, const Demand& demand);
/// About how much of its input a reduction's ranges cover.
double visited_share(const ir::Graph& graph, ir::Value reduce);

}  // namespace tfc::compiler
