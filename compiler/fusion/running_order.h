#pragma once

#include "compiler/cluster/cluster.h"
#include "compiler/fusion/dependences.h"

namespace tfc::compiler {

/// The clusters in the program's order, but fills wait for their first user, and variables are written once nothing
/// needs the old value. A collective starts as soon as it can, so that a bucket of gradients travels while the next is
/// computed. A cluster without items, which a merge has left behind, is dropped.
Block in_running_order(const Context& context, Block clusters, const Dependences& dependences);

}  // namespace tfc::compiler
