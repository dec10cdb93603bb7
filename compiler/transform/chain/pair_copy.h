#pragma once

// Writes the work of a pair space anew for one sink, on compact values in that sink's orientation. Views move down to
// the values from outside, and each contract becomes `dots`. For a sink that sums down the rows of exp(q @ k.T - m):
//
//   transpose(exp(contract(q, transpose(k)) - broadcast(m)))     ->     exp(dots(k, q) - m), with m of [1, columns]
//
// Halves are computed in f32 and not rounded, unless the space needs them exact.

#include "compiler/transform/chain/pair_space.h"

namespace tfc::ir {

/// Some of a chain's rows.
struct RowBlock {
  Size first, count;
};

class PairCopier {
 public:
  /// `outside` has copied all that the space uses. With a block, it writes only those rows, and plain contracts.
  PairCopier(const Graph& source, const Rewriter& outside, Builder& builder, PairSpace& space,
             const Orientation& orientation, bool on_tensor_cores, std::optional<RowBlock> block = {});

  /// The compact copy of any value of the source, whose layout is given.
  Value copy(Value old, const Axes& layout) { return copy(old, layout, 0); }
  /// A product's operand of the source, as [batch..., side, row]. It stays a half only for tensor cores.
  Value operand(Value old, const Axes& layout, const Axes& side, const Axes& row);
  /// A gather's or scatter's mask and indices, with further ones that take its blocks apart into elements.
  std::optional<Values> mask_and_indices(Value op, const Axes& layout, const Sizes& shape);
  /// The compact shape of a value that varies along all axes of this layout.
  Sizes shape_of(const Axes& layout) const;

 private:
  Value copy(Value old, const Axes& layout, int depth);
  Value pair_value(Value old);
  Value outside_value(Value old, const Axes& layout, int depth);
  Value elementwise_copy(Value old, const Axes& layout, int depth);
  Value leaf(Value x, const Axes& layout);
  Value dots(Value contract);
  Value sum_over_batch(Value result);
  Value exponential(Value exponent);
  Value rounded(Value x, DType dtype, bool is_exact);
  Value in_block(Value x);

  const Graph& source_;
  const Rewriter& outside_;
  Builder& b_;
  PairSpace& space_;
  const Orientation& orientation_;
  bool on_tensor_cores_;
  std::optional<RowBlock> block_;
  std::map<std::pair<Value, Axes>, Value> copies_;
};

}  // namespace tfc::ir
