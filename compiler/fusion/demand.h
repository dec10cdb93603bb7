#pragma once

// How the users of a value ask for its elements, which tells placement how often an inlined value would be computed.
// In `y = a[:, None] * w + a[:, None]`, with w of [n, 100], each broadcast makes a Demand on `a` with the ratio 100.

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// One way in which a value is asked for.
struct Demand {
  uint64_t path;  ///< A hash of the views on the way. Users with equal paths share one evaluation of an element.
  double ratio;   ///< Evaluations per element.
  bool is_certain = true;  ///< False if the ratio only stands for "many".

  /// For nested reductions (Placement::nested): the outer reduction, if one subgroup can span its results' last axis.
  ir::Value spanned = ir::no_value;
  /// The axis of this value that the subgroup's lanes run along, or -1 if they all ask for one element.
  int lane_axis = -1;
};
using Demands = std::vector<Demand>;

/// Gives `of_operand` with its `spanned` and `lane_axis`, as they follow from the user's for operand number `which`.
Demand with_lanes(const ir::Graph& graph, ir::Value user, size_t which, const Demand& of_user, Demand of_operand);
/// Whether the lanes that all ask for one result of this reduction can share its work.
bool can_nest(const ir::Graph& graph, ir::Value reduce, const Demand& demand);
/// About how much of its input a reduction's ranges cover.
double visited_share(const ir::Graph& graph, ir::Value reduce);

}  // namespace tfc::compiler
