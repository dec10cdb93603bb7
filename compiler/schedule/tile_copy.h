#pragma once

// On a CPU, copies a tile with whole vectors, and transposes them in registers if the source runs down the columns.

#include "compiler/emit/element_emitter.h"

namespace tfc::compiler {

/// An axis of the source whose elements are neighbours in memory only within each run, as in the rows of an image.
struct Runs {
  ir::Size length;  ///< Of each.
  ir::Size extent;  ///< Of the whole axis.
  ir::Size first;   ///< Where on it the tile starts.
};

/// The sizes are rounded up, to whole vectors and for `columns` to `width` of them.
struct TileCopy {
  ir::Size rows, columns;
  bool transposes;
  int width = 1;
  /// Along the axis that lanes read. No vector then reads from two runs. One that starts near the end of a run is
  /// filled up with zeros, and so the copy may write up to a vector past the tile along that axis.
  std::optional<Runs> runs{};
};
void copy_tile(ElementEmitter& e, const TileCopy& tile, FunctionRef<ir::Value(const ir::Size&, const ir::Size&)> read,
               FunctionRef<void(const ir::Size&, const ir::Size&, ir::Value)> write);

}  // namespace tfc::compiler
