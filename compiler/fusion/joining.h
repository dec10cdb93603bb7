#pragma once

// Whether one more op may run in a cluster's kernel. That the two may run at the same time is the caller's business,
// and whether it pays is the estimate's.

#include <variant>

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

/// Where an op would stand in a cluster.
struct Fit {
  Item::Level level;
  int phase;
  /// For an op that goes through the elements in another order, such as a reduction down the columns: its survey,
  /// redone in the cluster's order.
  std::optional<Survey> transposed{};
  int axes_after_rows = 0;  ///< As in Item.
};
/// A Fit, or the reason why there is none, in words that can follow "it is stored: ".
using Legality = std::variant<Fit, const char*>;

/// Whether the one item of `single` may join `cluster`. Each element that it reads from the cluster must be one that
/// the same thread has computed, or the total of that thread's row.
Legality legality_of_joining(const Context& context, const Cluster& cluster, const Cluster& single);

/// Whether `single` reads a result of `cluster`, or a buffer that `cluster` reads too.
bool shares_memory(const ir::Graph& graph, const Cluster& cluster, const Cluster& single);

/// Adds the item of `single` to `cluster` and runs `use`. Takes the item out again unless `use` gives true.
void with_joined(const ir::Graph& graph, Cluster& cluster, const Cluster& single, const Fit& fit,
                 FunctionRef<bool()> use);

}  // namespace tfc::compiler
