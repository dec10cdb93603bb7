#pragma once

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// The results of a `map_rows` of the builder's graph, from a loop that takes one row in each round.
Values rows_one_by_one(Builder& builder, const Node& map_rows, const std::vector<Type>& results);

}  // namespace tfc::ir
