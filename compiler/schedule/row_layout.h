#pragma once

// How a reduction's rows and columns are dealt out to threads.

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

struct RowLayout {
  int threads = 1;  ///< Of a group.
  int sharers = 1;  ///< Those of them that work on one row.
  /// Whether neighbouring threads take neighbouring columns. Otherwise they take neighbouring rows.
  bool is_across = true;
  int vector = 1, unroll = 1;          ///< A thread's columns in one round, as in a Sweep.
  int row_vector = 1, row_unroll = 1;  ///< Likewise its rows.
  /// Rows come in runs of this many, and a group stays within one, so that it finds the run with one division.
  ir::Size run = 1;
  /// How many runs a thread goes through, at the same place in each. What they have in common it loads once.
  int runs_in_turn = 1;
  /// How many groups share a row. The last to finish combines what they found.
  ir::Size splits = 1;

  /// How many threads one of a GPU's processors should hold, or 0. Left to itself, NVIDIA's assembler saves registers
  /// even where that makes the loads of a round wait for each other.
  int resident = 0;

  bool is_compute_bound = false;
  /// Whether a CPU's group goes across as many rows as it has lanes, one after another, and then has a lane finish
  /// each.
  bool is_batched = false;

  int64_t rows_of_group() const { return int64_t{threads} / sharers * row_vector * row_unroll; }
};

RowLayout lay_out_rows(const Context& context, const Cluster& cluster);

/// The reductions along the rows, or down the columns, of one phase or of all for -1.
ir::Values reductions_of(const ir::Graph& graph, const Cluster& cluster, int phase = -1,
                         Item::Level level = Item::Level::element);
bool has_range(const ir::Graph& graph, const Cluster& cluster);

}  // namespace tfc::compiler
