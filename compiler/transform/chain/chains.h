#pragma once

// This folder is the pass that forms chains, of which fused attention is one. A product's result may be far larger than
// its operands, only to be reduced again. Then one loop can compute it tile by tile, and it need not be stored:
//
//   s = contract(q, transpose(k))
//   c = select(j <= i, s, -inf)            (top, total, sum) = chain(dots(q, k), v), over the columns 0 to i + 1
//   e = exp(c - max(c))               ->   y = sum / total
//   y = contract(e / sum(e), v)
//
// The pass matches no fixed formula. Its steps are:
//
//   pair_space    finds the products, the elementwise work on them, and the *sinks* that reduce or multiply that
//   excerpt       cuts those out as a small program, whose estimate decides whether chains are faster
//   pair_copy     gives each sink its own copy of the work, transposed so that the sink runs along the columns
//   sinks         makes each sink a chain: masks become ranges, row factors move out, and a softmax goes online
//   row_blocks    writes a plain loop for a sink that no chain can express
//   merge         joins the chains that can share a loop
//
// A gradient needs no rule of its own, since it only adds sinks. Attention's gradient computes the scores again, from
// the saved totals of their rows, in one chain for the queries and in a transposed one for the keys and values.
//
// The folder may use the rest of transform/, the layers below that, and runtime/.

#include <map>
#include <optional>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::ir {

/// A chain keeps a whole row of each operand and result in registers or group memory, so none may be longer than this.
inline constexpr int64_t longest_chained_row = 256;

struct ChainPolicy {
  const compiler::TargetInfo& target;
  /// The seconds that a graph takes, with all its parameters in memory. Infinite if it does not fit the device.
  FunctionRef<double(const Graph&)> estimate;
  /// Whether to make every chain that is legal and fits, even where the estimate is against it.
  bool is_eager;
};

struct Chained {
  std::optional<Graph> graph;  ///< Nothing if it has no chain.
  /// Why large products stay stored, by their nodes' origins.
  std::map<int, std::string> refusals;
};

/// The graph must be simplified.
Chained form_chains(const Graph& graph, const ChainPolicy& policy);

}  // namespace tfc::ir
