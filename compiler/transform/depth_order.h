#pragma once

// The terms of a product's sums may come in any order that both operands share. A convolution takes them tap by tap,
// which suits its windows, but a filter has its taps side by side. Where the filter is the larger operand, as in the
// last layers of a network on one picture, a CPU would go through it once for each tap. So it keeps its own order:
//
//   windows[p, (tap, c)] @ filter[(tap, c), o]   ->   windows[p, (c, tap)] @ filter[(c, tap), o]

#include "compiler/ir/graph.h"

namespace tfc::ir {

Graph order_depths_as_stored(const Graph& graph);

}  // namespace tfc::ir
