#pragma once

// Counts a subgroup's accesses and arithmetic, once a schedule has said which elements its threads take. It says that
// with Spans of {step, count}. In rows of 128 floats, with eight threads to a row that each take four neighbours in
// each of four rounds:
//
//   lanes  {4, 8}, {128, 4}      eight lanes 4 elements apart, in each of four rows
//   own    {1, 4}                four neighbours a thread
//   loops  {32, 4}               four rounds, 32 elements apart
//
// Then each round has one load of 16 bytes a thread, which touches four pieces of 128 bytes.

#include "compiler/cluster/access_pattern.h"
#include "compiler/schedule/estimate.h"

namespace tfc::compiler {

/// `count` of the cluster's elements, `step` apart in its order.
struct Span {
  double step, count;
  /// Whether it runs on from the end of an axis into the next row. If not, what lies past that end is masked.
  bool wraps = false;
};

struct Tiling {
  std::vector<Span> lanes;    ///< Of a subgroup.
  std::vector<Span> own;      ///< Of one thread in one round.
  std::vector<Span> loops{};  ///< Innermost first.
  /// What a GPU's whole group takes in one round, or a CPU's in all. It may be left empty if that is one run in memory.
  std::vector<Span> tile{};
  /// The steps of the axes that the schedule counts along. Finding the place on any other takes a division.
  std::vector<double> counted{};
  /// Whether what a thread has loaded and computed stays in its registers from one pass to the next.
  bool keeps_values = false;
  /// Whether dense accesses go to a tile in group memory, which is copied in and out in whole vectors.
  bool is_staged = false;
  /// If not empty, the lanes that load what is read through a transpose. It reaches `lanes` through group memory.
  std::vector<Span> transposing_lanes{};
};

/// Fills in all that follows from the elements: bytes, instructions, transactions, waits, registers and code.
Usage traffic(const AccessPattern& pattern, const TargetInfo& target, const Tiling& tiling);

}  // namespace tfc::compiler
