#pragma once

// Reads the operands of a CPU's product in the form that one step multiplies, and packs constant weights once for all
// calls.

#include "compiler/schedule/product/cpu_blocking.h"

namespace tfc::compiler {

/// What one step multiplies: an element in the accumulator's dtype, or a word of several for `dot`.
ir::Value factor_of(ElementEmitter& e, const CpuProduct& product, const ProductSide& side, const ir::Size& member,
                    const ir::Size& index, const ir::Size& step);

/// Whether the operand is the same at every call: a fixed view of a tensor that the function has captured.
bool is_constant(const Context& context, const ProductSide& side);

/// A constant vector side, packed by the first call as [members, vectors, steps, lanes]. That suits every blocking, so
/// Plans for other sizes share it.
class PackedConstant {
 public:
  PackedConstant(const Problem& problem, const CpuProduct& product, const ProductSide& side);

  Launch pack() const;
  /// Loads one vector in the product's kernel, which must be the launch after `pack`. `vector` counts whole vectors,
  /// and may lie past the end.
  ir::Value load(ElementEmitter& e, const ir::Size& member, const ir::Size& vector, const ir::Size& step) const;

 private:
  ir::Size length() const { return product_.sizes.batch * vectors_ * steps_ * lanes_; }

  const Problem& problem_;
  const CpuProduct& product_;
  const ProductSide& side_;
  int64_t lanes_;
  ir::Size vectors_, steps_;
  DType dtype_;
};

}  // namespace tfc::compiler
