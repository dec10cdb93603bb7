#pragma once

// Whether two pieces of work fit one kernel. That they may run at the same time is the caller's business.

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

/// Adds the one item of `single` to `cluster`, if the thread that needs each element of the cluster's can have it at
/// hand.
bool try_join(const Context& context, Cluster& cluster, Cluster& single);

/// The same for a reduction down the columns of the cluster's elements, which then go through memory once for both.
bool try_join_columns(const Context& context, Cluster& cluster, Cluster& single);

/// Whether one kernel for both would save a launch that matters, or a pass over the same memory.
bool gains_from_joining(const Context& context, const Cluster& cluster, const Cluster& single);

}  // namespace tfc::compiler
