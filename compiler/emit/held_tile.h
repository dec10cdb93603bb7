#pragma once

// A part of a tensor that a kernel holds in a buffer of its own, with the map from the tensor's positions to the
// buffer's. The tensor is a grid of cells, each with a few components. The map is given at one cell, and holds for
// those within `reach` of it, wrapping around the grid's edges. With rows of 128 in the buffer:
//
//   cell (i, j) lies at place (r, c)   =>   the tensor's [i - 1, j + 2] is the buffer's [(r - 1) * 128 + c + 2]

#include "compiler/emit/kernel_writer.h"

namespace tfc::compiler {

struct HeldTile {
  struct Axis {
    ir::Size extent;  ///< Of the grid.
    ir::Size cell;    ///< An index symbol, or 0 if the extent is 1.
    ir::Size place;
    int64_t reach;
    std::optional<int64_t> end{};  ///< Places from here on hold nothing, and read as 0.
  };

  Buffer buffer;
  int64_t start;      ///< Of the tile in the buffer.
  ir::Sizes strides;  ///< In the buffer: of each axis, and last of the components.
  std::vector<Axis> axes{};
};

/// A distance along an axis that wraps around, measured the shorter way: with the extent 100, 99 gives -1. Nothing
/// unless the result is a constant.
std::optional<int64_t> shortest_way(const ir::Size& distance, const ir::Size& extent);

/// Where a position of the tensor lies in the buffer.
Point find_in_tile(KernelWriter& writer, const HeldTile& tile, const ir::Size& position);

}  // namespace tfc::compiler
