#pragma once

// The choices for a run's kernel: how many rows a group has, its threads, and where the stages lie in its memory.

#include "compiler/transform/stages/stage_run.h"

namespace tfc::ir {

/// The work between two barriers: a stage, or the writing of exits that have one shape.
struct StageStep {
  Values values;
  bool is_stage;
  /// The shape of a stage's parts, or of the exits. A thread takes one element of it, an *item*, at a time.
  Sizes shape;
  RowAxes axes;
  /// The stages' values that it reads.
  Values reads{};
  /// For the last stage, the exits that are elementwise in it, and so go straight from its registers to memory.
  Values direct_exits{};
  /// Whether the step reads all its inputs into registers and then passes a barrier, so that it can overwrite them.
  bool is_in_place = false;
};

/// Where a stage's value is kept. Gaps spread the elements that neighbouring threads read over the memory's banks.
struct StagePlace {
  int buffer = 0;
  int64_t period = 1, gap = 0;

  Size padded(const Size& position) const { return position + gap * floor_div(position, period); }
};

struct StageLayout {
  StageLayout(const Graph& graph, const StageRun& run, const compiler::TargetInfo& target);

  /// A shape as one group has it: the tile in place of the last axis of rows, and 1 for the other such axes.
  Sizes in_tile(Sizes shape, const RowAxes& axes) const;
  /// From an index within the tile to its place in the order of threads and of group memory, and back.
  Size position_of(const Sizes& index, const Sizes& shape, const RowAxes& axes) const;
  Sizes index_of(const Size& position, const Sizes& shape, const RowAxes& axes) const;
  int64_t items(const StageStep& step) const { return product(in_tile(step.shape, step.axes)).constant(); }

  int last_row_axis;  ///< The number, in RowAxes, of the axis along which a group has several rows.
  int64_t tile = 1;   ///< How many rows a group has.
  /// Whether tiles are cut from all rows in row-major order, so that one may run past the end of the last axis of rows.
  bool wraps = false;
  /// Whether neighbouring threads take the same element of neighbouring rows.
  bool has_rows_in_lanes = false;
  int threads = 0;
  std::vector<StageStep> steps;
  std::map<Value, StagePlace> places;
  std::vector<Type> buffers;
};

}  // namespace tfc::ir
