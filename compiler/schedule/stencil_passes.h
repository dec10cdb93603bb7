#pragma once

// Unrolls a stencil's rounds into passes over a tile, and gives each field a buffer and a margin. For
// `u, v = f(neighbours of u, v), u`, where v is read only at the cell and so may be overwritten:
//
//   at first   u in 0, v in 1
//   pass 0     reads 0 and 1, writes 1     margin 1
//   pass 1     reads 1 and 0, writes 0     margin 2

#include "compiler/schedule/stencil_reach.h"

namespace tfc::compiler {

struct StencilPasses {
  /// Where a field is. Its cells hold their values from `margin` inwards.
  struct Place {
    int buffer;
    Cells margin;
  };
  using Places = std::map<ir::Value, Place>;

  struct BufferType {
    DType dtype;
    int64_t components;
    bool operator==(const BufferType&) const = default;
  };

  /// One stage of one round. A barrier follows it.
  struct Pass {
    int stage, round;
    Cells margin;  ///< Of the cells that it computes.
    Places sources, results;
  };

  std::vector<BufferType> buffers;  ///< The carries start in the first ones.
  std::vector<Pass> passes;
  std::vector<int> last_buffers;  ///< Where each carry ends.
  Cells margin{};                 ///< Of the cells that have been through all rounds.
};

StencilPasses plan_passes(const ir::Graph& graph, const StencilLoop& loop, int rounds);

}  // namespace tfc::compiler
