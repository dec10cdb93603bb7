#pragma once

// This folder makes kernels that keep rows in group memory. It may use what compiler/transform may: see
// transform/simplify.h.
//
// A *stage* is a concat that `concat_staged` has marked: one thread computes an element of each of its parts, and the
// result stays in group memory. That is Halide's `compute_at` for rows. This pass makes one kernel of each run of
// stages, along with the elementwise ops and views between and after them that keep each row to itself:
//
//   a = concat_staged(f(x[:, :4], x[:, 4:]), ...)        kernel, with a group for each tile of rows:
//   b = concat_staged(g(a[:, 0::2], a[:, 1::2]), ...)      a = f(x)  in group memory;  barrier
//   y = b * h                                              y = g(a) * h
//
// The FFT is written so. Whatever lies before the first stage is read through gathers, which fuse as in any kernel.

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::ir {

/// Nothing if the graph has no stage.
std::optional<Graph> launch_stages(const Graph& graph, const compiler::TargetInfo& target);

}  // namespace tfc::ir
