#pragma once

// Registers cannot be indexed, so a write to one entry of a thread's tensor would go through all its entries. This
// gives such a tensor a buffer in local memory, which its versions share where they can:
//
//                                                 memory = local_buffer; put(memory, zeros)
//   stack = loop(zeros, |stack|                   loop(
//     node = gather(stack, top)           ->        node = gather(contents(memory), top)
//     scatter(stack, child, top + 1))               put(memory, child, top + 1))

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Nothing if no thread has such a tensor. The graph must be simplified.
std::optional<Graph> hold_in_local_memory(const Graph& graph);

}  // namespace tfc::ir
