#pragma once

// Several rounds of a stencil loop in one launch. A group copies a tile of each carry, with a margin, to group memory,
// and runs the rounds there on a shrinking area, so that the grids go through memory once for all of them.

#include "compiler/cluster/cluster.h"
#include "compiler/emit/launch.h"

namespace tfc::compiler {

struct Stencil {
  /// It reads the loop's parameters, with the first of its rounds, and stores to the loop's results.
  Launch launch;
  int64_t rounds;
  Cluster cluster;  ///< What it does, for people.
};

/// Nothing unless the loop is counted, and its body is elementwise on grids of one shape, each read within a few cells.
std::optional<Stencil> schedule_stencil(const Context& context, const Cluster& loop);

}  // namespace tfc::compiler
