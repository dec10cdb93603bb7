#pragma once

// This folder lowers functions of jagged rows. It may use what compiler/transform may: see transform/simplify.h.
//
// The pass turns each `map_rows` into ops on all rows at once. An axis whose size depends on the row's length is
// *ragged*, and the others are *fixed*. A value gets one leading axis of *cells* in the place of its ragged ones, with
// the cells of all rows end to end:
//
//   |x: f32[n, 8]|, for each row            |x: f32[total, 8]|
//   m: f32[8] = sum(transpose(x))     ->    m: f32[rows, 8] = sum(transpose(x), over each row's segment)
//   y = x - broadcast(m)                    y = x - gather(m, each cell's row)
//
// So nothing is padded. A chain keeps its rows and its columns as two axes of cells, and gets their segments.
//
// Where rows differ in their control flow or in sizes that data decide, or where they run a user's kernel, a loop on
// the host takes them one by one.

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// The graph must be simplified.
Graph lower_rows(const Graph& graph);

}  // namespace tfc::ir
