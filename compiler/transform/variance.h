#pragma once

#include <unordered_set>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// The values of a region that differ between the elements of a batch, given that its parameters do. An op with regions
/// counts if anything in it does. Under a branch or loop that elements take differently, every op that can fail counts
/// too, since it must fail only for the elements that run it.
std::unordered_set<Value> varying_values(const Graph& graph, const Region& region);

}  // namespace tfc::ir
