#pragma once

// On a CPU, copies a tile with whole vectors, and transposes them in registers if the source runs down the columns.

#include "compiler/emit/evaluator.h"

namespace tfc::compiler {

/// The sizes are rounded up, to whole vectors and for `columns` to `width` of them.
struct TileCopy {
  ir::Size rows, columns;
  bool transposes;
  int width = 1;
  bool columns_first = false;  ///< For a source where finding a column costs more than finding a row.
};
void copy_tile(Evaluator& e, const TileCopy& tile, FunctionRef<ir::Value(const ir::Size&, const ir::Size&)> read,
               FunctionRef<void(const ir::Size&, const ir::Size&, ir::Value)> write);

}  // namespace tfc::compiler
