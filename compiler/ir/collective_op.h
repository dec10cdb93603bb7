#pragma once

#include "compiler/ir/builder.h"
#include "runtime/distributed/collective.h"

namespace tfc::ir {

rt::CollectiveForm collective_form(const Node& node);
/// The entry of Graph::checks that holds the collective's source location.
inline int64_t collective_check(const Node& node) { return node.ints[5]; }
/// Its place among the collectives that its function has traced, or for a derivative that of the original.
inline int64_t collective_number(const Node& node) { return node.ints[6]; }
/// The form for the tangents or cotangents of this collective. Ranks may differ in which of their collectives a
/// derivative passes through, so its tag tells which one it belongs to.
rt::CollectiveForm derivative_form(const Node& node);

/// The type of one rank's block, and that of the result, for an operand of this type.
Type block_type(const rt::CollectiveForm& form, Type operand);
Type result_type_of(const rt::CollectiveForm& form, const Type& operand);

/// Adds a collective, and returns a result for each operand.
Values add_collective(Builder& b, const rt::CollectiveForm& form, const Values& operands, int64_t number);

/// Whether the graph has a collective.
bool communicates(const Graph& graph);

}  // namespace tfc::ir
