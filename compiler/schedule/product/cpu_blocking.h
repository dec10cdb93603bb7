#pragma once

// How a CPU cuts a product into blocks. A tile of the result in registers has a few rows of a few vectors. At each step
// along the depth it loads those vectors from one operand, and broadcasts a number for each row from the other.

#include "compiler/schedule/product/operand_layout.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {

struct Blocking {
  int rows, columns;  ///< Of a group's tile: along the broadcast side, and along the vector side.
  int register_rows, register_vectors;
  int swaps;  ///< Whether the left operand is the vector side, so that the tile is the result's transpose.
  int packs_broadcast, packs_vectors;  ///< Whether that side is copied into the cache first, or read where it lies.
  int keeps_vectors = 0;  ///< Whether the vector side is a constant, which the first call packs for all later ones.
};

/// One operand, as a matrix of its own index and the depth.
struct ProductSide {
  ir::Size extent;
  OperandLayout layout;

  bool runs_along_depth() const { return layout.runs_along_depth(); }
};

/// What all candidates for a product share, and with it the order of each sum.
struct CpuProduct {
  explicit CpuProduct(const Problem& problem);

  const ProductSide& broadcast_side(const Blocking& blocking) const { return blocking.swaps ? right : left; }
  const ProductSide& vector_side(const Blocking& blocking) const { return blocking.swaps ? left : right; }

  ProductSizes sizes;
  ProductSide left, right;
  /// If the processor's `dot` takes these operands, the dtype of its fields.
  std::optional<DType> fields;
  int64_t terms;  ///< Of the sum in one step: 1, or the fields of a word.
  DType accumulator;
  int64_t slice;  ///< The steps that are packed at a time.
  int64_t parts;  ///< The groups that share the depth of one tile.
};

Launches emit_cpu_product(const Problem& problem, const Config& config);

}  // namespace tfc::compiler
