#pragma once

// Where many groups each have a part of the same totals, they leave their parts in scratch buffers, one for each value
// of the reductions, as [parts, count]. A further launch combines them, in a fixed order.

#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/estimate.h"

namespace tfc::compiler {

struct PartialTotals {
  ir::Values folds;
  Item::Level level;  ///< Of the cluster's items that run once the totals are whole.
  ir::Size count, parts;
  int first_scratch = 0;  ///< Among the scratch buffers of the cluster's launches.
};

ir::Values results_of(const ir::Graph& graph, const ir::Values& folds);

Launch combine_parts(const Context& context, const Cluster& cluster, const PartialTotals& totals);
Usage usage_of_combining(const TargetInfo& target, double count, double parts, double bytes_each);

}  // namespace tfc::compiler
