#pragma once

// A reduction that carries its elements' indices along, as `argmax` does, only compares and selects them. Where the row
// is short enough they fit in 32 bits, which takes half the registers and instructions:
//
//   (m, i) = reduce((x, iota), better)     ->     (m, j) = reduce((x, i32(iota)), better)
//                                                 i = i64(j)

#include "compiler/ir/graph.h"

namespace tfc::ir {

bool has_indices_to_narrow(const Graph& graph);
Graph narrow_indices(const Graph& graph);

}  // namespace tfc::ir
