#pragma once

// The gradient of a bias that the batch shares, or that is gathered from a table, is no sum along rows or columns. A
// loop computes it from plain products, for a block of rows at a time, so that only that block's scores are stored:
//
//   y = scatter(table, f(contract(q, k)), places)     ->     for each block of rows:
//                                                              table = scatter(table, f(contract(q[block], k)), ...)

#include "compiler/transform/chain/pair_space.h"

namespace tfc::ir {

/// The sink's result. `outside` has copied all that the space uses. With `is_one_block` there is no loop.
Value sink_in_row_blocks(const Graph& source, const Rewriter& outside, Builder& builder, PairSpace& space,
                         const PairSpace::Sink& sink, bool on_tensor_cores, bool is_one_block);

}  // namespace tfc::ir
