#pragma once

// The ops that need to know nothing of the graph around them.

#include "compiler/interp/tensor.h"
#include "compiler/ir/graph.h"

namespace tfc::interp {

/// A node with its operands and sizes evaluated.
struct Call {
  const ir::Node& node;
  const std::vector<rt::Check>& checks;
  Tensors args{};
  Shape sizes{};
  Shape shape{};  ///< Of its result.

  Tensor new_result(Bits fill = 0) const { return Tensor::filled(node.type.dtype, shape, fill); }
  /// The operands from `first` on are scalars or have one shape. This is that shape's number of elements, or else 1.
  int64_t common_numel(size_t first = 0) const;
};

// views.cpp
Tensor view(const Call& call);

// indexing.cpp
Tensor gather(const Call& call);
Tensor scatter(const Call& call);
Tensor segment_ids(const Call& call);
Tensor read(const Call& call);
Tensor guard(const Call& call);
void check(const Call& call);

// collective.cpp
Tensors collective(const Call& call);

// arithmetic.cpp
Tensor elementwise(const Call& call);
Tensor contract(const Call& call);
/// Runs a combiner region. It takes the running totals and then the next elements, and gives the new totals.
using Combiner = FunctionRef<Tensors(const Tensors&)>;
/// A reduce or scan. `region` is called only if the node has one.
Tensors accumulate(const Call& call, Combiner region);

}  // namespace tfc::interp
