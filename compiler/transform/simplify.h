#pragma once

// compiler/transform holds the passes from Graph to Graph, which compiler/compile.cpp runs in order. Each has a header
// with an example, and most are a Rewriter (ir/rewriter.h). The folder may use compiler/ir, compiler/shape, the headers
// that describe programs and targets (such as target.h), and runtime. Its subfolders hold groups of passes:
//
//   chain/     fuses products with the reductions of their results, as in attention
//   rows/      turns a function of one jagged row into ops on all rows
//   stages/    keeps rows in group memory through several steps, as in an FFT
//   threads/   works on the code that one thread runs
//
// `simplify` tidies up after the other passes:
//
//   a = x * 1                           b = exp(x)
//   b = exp(a)                ->        y = b + b
//   c = exp(x)
//   unused = sin(c)
//   y = b + c

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// A copy without what no result or effect needs, down to single results and carries, and with the Builder's folding
/// and merging applied throughout. Symbols that have an entry in `sizes` are replaced. Parameters stay.
Graph simplify(const Graph& graph, const std::unordered_map<int, Size>& sizes = {});

}  // namespace tfc::ir
