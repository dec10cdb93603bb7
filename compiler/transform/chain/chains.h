#pragma once

// A product's result may be far larger than its operands, only to be reduced again. Then it need not be stored:
//
//   s = contract(q, transpose(k))
//   c = select(j <= i, s, -inf)            (top, total, sum) = chain(dots(q, k), v), over the columns 0 to i + 1
//   e = exp(c - max(c))               ->   y = sum / total
//   y = contract(e / sum(e), v)
//
// Nothing here knows a formula. The steps are:
//
//   pair_space   finds the products, the elementwise work on them, and the *sinks* that reduce or multiply it
//   pair_copy    gives each sink its own copy of that work, turned so that the sink runs along the columns
//   sinks        makes each sink a chain: masks become ranges, row factors move out, and a softmax goes online
//   merge        joins the chains that can share a loop
//
// A gradient is only more sinks. It computes the scores again, from the saved totals of their rows, in one chain for
// the queries and in a turned one for the keys and values.

#include <map>
#include <optional>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace tfc::ir {

/// A chain keeps a row of each operand and of each result at hand, so none may be longer than this.
inline constexpr int64_t longest_chained_row = 256;

struct ChainPolicy {
  const compiler::TargetInfo& target;
  /// Of a graph whose parameters are all stored. Infinite if it does not fit the device.
  FunctionRef<double(const Graph&)> estimate;
  /// Whether to make every chain that is legal and fits.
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
