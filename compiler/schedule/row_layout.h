#pragma once

// How a reduction's rows and columns are dealt out to threads. A row is what one result is reduced from, wherever its
// elements lie. In the family `rows`, neighbouring threads take neighbouring elements of a row, as suits
// `sum(x, axis=1)`. In `columns` they take neighbouring rows, as suits `sum(x, axis=0)`. In `row_batches` a CPU goes
// across as many rows as it has lanes, one after another, and then has a lane finish each.

#include "compiler/schedule/config.h"

namespace tfc::compiler {

struct RowLayout {
  int threads = 1;  ///< Of a group.
  int threads_per_row = 1;
  int vector = 1, unroll = 1;          ///< A thread's columns in one round, as in a Sweep.
  int row_vector = 1, row_unroll = 1;  ///< Likewise its rows.
  /// Whether a group stays within one run of rows (AccessPattern::row_run), so that it finds the run with one division.
  int in_runs = 0;
  /// How many runs a thread goes through, taking the same row of each. What those rows have in common it loads once.
  int runs_in_turn = 1;
  /// With fewer tiles of rows than this, several groups share a row, and the last to finish combines what they found.
  /// Where columns are summed too, it is the most groups that there are, and each goes through many tiles.
  int groups = 0;
  /// How many threads one of a GPU's processors should hold, or 0. Left to itself, NVIDIA's assembler saves registers
  /// even where that makes the loads of a round wait for each other.
  int resident = 0;
  int staged = 0;    ///< Whether a tile of rows goes through group memory.
  int unmasked = 0;  ///< Whether a GPU's whole rounds have a loop of their own, without masks.

  int rows_side_by_side() const { return threads / threads_per_row; }
  int64_t rows_of_group() const { return int64_t{rows_side_by_side()} * row_vector * row_unroll; }
  int64_t columns_of_round() const { return int64_t{threads_per_row} * vector * unroll; }
};

inline constexpr const char* row_knobs[] = {"threads",    "threads_per_row", "vector",  "unroll",
                                            "row_vector", "row_unroll",      "in_runs", "runs_in_turn",
                                            "groups",     "resident",        "staged",  "unmasked"};

Configs row_candidates(const Problem& problem);
Configs column_candidates(const Problem& problem);
Configs batch_candidates(const Problem& problem);
Usages reduction_usage(const Problem& problem, const Config& config);

/// The least part of a row that is worth a group of its own.
int64_t shortest_part(const Problem& problem, const RowLayout& layout);
/// Whether a thread has all its columns in one round, at any size, and so can keep them in registers.
bool takes_one_round(const Problem& problem, const RowLayout& layout);
/// A group that sums columns takes at least this many tiles, to pay for the totals that it leaves.
inline constexpr int fewest_tiles_in_turn = 2;

}  // namespace tfc::compiler
