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
  /// For an op with another order, such as a reduction down the columns, its survey in the cluster's.
  std::optional<Survey> transposed{};
  int axes_after_rows = 0;  ///< As in Item.
};
/// Or why it cannot, in words that follow "it is stored: ".
using Legality = std::variant<Fit, const char*>;

/// Of the one item of `single`. The thread that needs each element of the cluster's must have it at hand.
Legality legality_of_joining(const Context& context, const Cluster& cluster, const Cluster& single);

/// Whether it reads what the cluster makes, or reads a buffer as the cluster does.
bool shares_memory(const ir::Graph& graph, const Cluster& cluster, const Cluster& single);

/// Runs `use` while the cluster has that item too, and keeps it if `use` gives true.
void with_joined(const ir::Graph& graph, Cluster& cluster, const Cluster& single, const Fit& fit,
                 FunctionRef<bool()> use);

}  // namespace tfc::compiler
