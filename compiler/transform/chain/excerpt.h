#pragma once

#include "compiler/transform/chain/pair_space.h"

namespace tfc::ir {

/// A pair space and its sinks as a program of their own, which is quick to estimate and the same for equal layers.
/// Views, positions, masks and nearby elementwise work are copied into it. Whatever else it needs becomes a parameter.
struct Excerpt {
  Excerpt(const Graph& source, const std::vector<Values>& users, const PairSpace& space);

  Graph graph;
  Value product;  ///< The copy of the space's first product.
};

}  // namespace tfc::ir
