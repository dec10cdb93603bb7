#pragma once

// Several rounds of a stencil loop in one launch, so that the grids go through memory once for all of them. A group
// copies a tile of each carry, with a margin, to group memory, and runs the rounds there on a shrinking area:
//
//   for t in range(100):                        for t in range(0, 96, 8):          one launch each
//     u = f(roll(u, 1), u, roll(u, -1))   =>      tile = u[first - 8 : end + 8]
//                                                 tile[1:-1] = f(tile[:-2], tile[1:-1], tile[2:])
//                                                 tile[2:-2] = f(tile[1:-3], tile[2:-2], tile[3:-1])
//                                                 ...
//                                                 next_u[first:end] = tile[8:-8]
//                                               the last 4 rounds as before
//
// stencil_reach.h finds what each round reads, stencil_passes.h gives the tiles their buffers and margins,
// stencil_candidates.h chooses the tile and the rounds, and stencil_writer.h writes the kernel.

#include "compiler/cluster/cluster.h"
#include "compiler/emit/launch.h"

namespace tfc::compiler {

struct Stencil {
  /// It reads the loop's parameters, with the first of its rounds, and stores to the loop's results.
  Launch launch;
  int64_t rounds;
  Cluster cluster;  ///< A summary of its work, for `describe`.
};

/// Nothing if the loop is no stencil, or if the estimate is better for launching each round on its own. The schedule
/// rule overrules that with a pattern such as "stencil rounds=4", or with the word "round_by_round".
std::optional<Stencil> schedule_stencil(const Context& context, const Cluster& loop);

}  // namespace tfc::compiler
