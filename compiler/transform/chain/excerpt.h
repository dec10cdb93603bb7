#pragma once

#include "compiler/transform/chain/pair_space.h"

namespace tfc::ir {

/// A pair space and its sinks as a program of their own, whose estimate is quick and the same for equal layers. What
/// they take from the rest becomes its parameters, apart from views, positions and masks.
struct Excerpt {
  Excerpt(const Graph& source, const std::vector<Values>& users, const PairSpace& space);

  Graph graph;
  Value product;  ///< The space's first.
};

}  // namespace tfc::ir
