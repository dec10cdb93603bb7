#pragma once

// How a CPU cuts a product into blocks. The innermost block, the *register tile*, has a few rows of a few vectors of
// sums. At each step along the depth it loads those vectors from one operand, the *vector side*, and broadcasts one
// number for each row from the other, the *broadcast side*:
//
//   for each step:   sums[r][v] += broadcast_side[r][step] * vector_side[step][v]     for all rows r and vectors v
//
// A *panel* is the strip of one operand that a register tile reads.

#include "compiler/schedule/product/operand_layout.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {

/// The knobs of `cpu_product`.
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

/// What all candidates for a product share. This fixes the order of each sum, so all of them give the same bits.
struct CpuProduct {
  explicit CpuProduct(const Problem& problem);

  const ProductSide& broadcast_side(const Blocking& blocking) const { return blocking.swaps ? right : left; }
  const ProductSide& vector_side(const Blocking& blocking) const { return blocking.swaps ? left : right; }

  ProductSizes sizes;
  ProductSide left, right;
  /// Set if the processor's `dot` instruction takes these operands: the dtype of the fields in each of its 32-bit
  /// words.
  std::optional<DType> fields;
  int64_t terms;  ///< How many terms one step adds to a sum: 1, or the number of fields in a word.
  DType accumulator;
  int64_t slice;  ///< How many steps are packed at a time.
  int64_t parts;  ///< How many groups share the depth of one tile.
};

Launches emit_cpu_product(const Problem& problem, const Config& config);

}  // namespace tfc::compiler
