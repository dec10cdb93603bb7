#pragma once

#include <map>
#include <set>

#include "compiler/ir/rewriter.h"
#include "compiler/target.h"
#include "compiler/transform/stages/row_axes.h"

namespace tfc::ir {

/// Marked concats of one form, which one thread computes together: the real and imaginary parts of a complex one.
using Stage = Values;

/// What one kernel computes.
struct StageRun {
  Sizes rows;  ///< The sizes of the axes that tell rows apart. A group has a tile along the last of them.
  std::vector<Stage> stages;
  /// The stages' values, and all that is computed from them within a row.
  std::map<Value, RowAxes> members;
  /// The members that are used outside the run: the kernel's results.
  Values exits;
  /// Elementwise ops and views ahead of the stages, which nothing else uses.
  std::set<Value> prologue;
};

/// The bytes of group memory that each row of a tile needs, apart from padding.
int64_t row_bytes(const Graph& graph, const StageRun& run);

/// Adds the kernel, and gives its result for each exit. `copies` has the new forms of the values from outside.
Values launch_run(const Graph& graph, const StageRun& run, const compiler::TargetInfo& target, const Rewriter& copies,
                  Builder& builder);

}  // namespace tfc::ir
