#pragma once

// Finds whether a loop is a stencil, and how far each of its stages reads. With f of [n, m, 3], a round of
//
//   g = stack([roll(f[..., 0], 1, axis=0), f[..., 1], roll(f[..., 2], -2, axis=1)], axis=2)
//
// works on a grid of n by m cells, in which f and g have three components each. It reads f with a reach of 1 row and
// 2 columns.

#include <array>
#include <map>
#include <set>

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

/// A number of cells along each axis of a grid.
using Cells = std::array<int64_t, 3>;
inline constexpr int plane_axis = 0, row_axis = 1, column_axis = 2;

/// One cluster of the loop's body, which is a stage as in a pipeline of stencils. It has nothing to do with a ring's
/// stages or with row stages. A *field* is a carry, or a value that a stage stores.
struct StencilStage {
  struct Read {
    ir::Value field;
    Cells offset;
    int64_t component;  ///< -1 unless it is a constant.
    auto operator<=>(const Read&) const = default;
  };

  const Cluster* cluster;
  std::map<ir::Value, Cells> reach{};  ///< The farthest that it reads each field, either way.

  // Of one cell.
  std::set<Read> reads{};
  double instructions = 0;  ///< Without those that load and store.
  double outer_loads = 0;   ///< Of tensors from outside the loop.
  double outer_bytes = 0;   ///< Of those that are as large as the grid.
};

struct StencilLoop {
  ir::Value op;
  ir::Sizes grid;  ///< Three axes, with leading ones where it has fewer.
  ir::Values carries, next_carries;
  std::vector<StencilStage> stages{};
  /// The elements that each field has in one cell: those of its last axes, which tiles do not cut.
  std::map<ir::Value, int64_t> components{};
};

/// Each way to see the loop as a stencil: [n, m, 16] may be a grid of two axes or of three. There is none unless the
/// loop is counted, its stages reduce at most over components, and they read each field at fixed offsets from the cell.
std::vector<StencilLoop> find_stencils(const Context& context, const Cluster& loop);

}  // namespace tfc::compiler
