#pragma once

// Writes a stencil's kernel: copy the tiles in, make the passes, copy the inner cells out.

#include "compiler/emit/launch.h"
#include "compiler/schedule/stencil_passes.h"
#include "compiler/target.h"

namespace tfc::compiler {

struct StencilKnobs {
  int axes;                   ///< Of the grid. Tiles hold any later axis whole.
  int planes, rows, columns;  ///< Of a tile, with its margins.
  int threads;                ///< They take neighbouring columns, and if there are more, further strips.
  int strip;  ///< Cells above each other that a thread takes together, to load the neighbours that they share once.
  int rounds;

  Cells tile() const { return {planes, rows, columns}; }
};

/// A tile's buffer holds one component after another, this many elements apart.
int64_t component_stride(const TargetInfo& target, const StencilKnobs& knobs, int64_t components, const Cells& margin);

Launch emit_stencil(const Context& context, const StencilLoop& loop, const StencilKnobs& knobs);

}  // namespace tfc::compiler
