#pragma once

// The tiles and rounds that a stencil could have, and their estimates. More rounds a launch mean less traffic, but
// wider margins, which several groups compute.

#include "compiler/schedule/estimate.h"
#include "compiler/schedule/stencil_writer.h"

namespace tfc::compiler {

struct StencilCandidate {
  const StencilLoop* loop;
  StencilKnobs knobs;
  Usage usage;  ///< Of one launch.
  /// Of the whole loop, with the rounds that are left over, and a share of the time to compile the kernel.
  double seconds;
};

struct StencilRanking {
  std::vector<StencilCandidate> candidates;  ///< All that fit the device, best first.
  /// What a candidate must beat: the whole loop with a launch for each stage of each round.
  double seconds_round_by_round = 0;
};

/// For the forms of one loop.
StencilRanking rank_stencils(const Context& context, std::span<const StencilLoop> forms);

}  // namespace tfc::compiler
