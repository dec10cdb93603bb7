#pragma once

// Chooses the layout of the values between convolutions. A convolution reads its windows with the channels innermost,
// and its result has PyTorch's layout, so each layer would pay for a transpose. This pass has a product write its
// channels innermost too, and keeps them there through all that follows, until the next layer's transpose cancels:
//
//   y = filters @ windows(last(x)).T    [n, c, p]          y = windows(last(x)) @ filters.T    [n * p, c]
//   z = max_pool(relu(y + bias))        [n, c, h, w]  ->   z = max_pool(relu(y + bias))        [n, h, w, c]
//   ... windows(last(z))                                   ... windows(z)
//
// A product that no other one follows keeps its layout, unless each matrix of its batch has too few columns for a tile.

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::ir {

bool has_batched_product(const Graph& graph);
Graph put_channels_last(const Graph& graph, const compiler::TargetInfo& target);

}  // namespace tfc::ir
