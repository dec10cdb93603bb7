#pragma once

#include <unordered_set>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// The values of a region that differ within a batch, where its parameters do. An op with regions counts if anything in
/// it does. Under control flow that differs, so does whatever can fail, since it must fail only where it runs.
std::unordered_set<Value> varying_values(const Graph& graph, const Region& region);

}  // namespace tfc::ir
