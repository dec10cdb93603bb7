#pragma once

// A `chain` is a fused loop such as flash attention's. It reduces tensors of [batch..., rows, columns] along their
// columns, and none of them is ever stored. They are made from `dots` by elementwise ops, so one loop over tiles can
// compute them as it goes. One element of such a tensor is a *pair*, of a row and a column. For each row, over the
// columns from `begin` to `end`, a chain gives:
//
//   top        the greatest of the exponents, if it has any
//   totals     for each Total, the reduction of its terms
//   products   for each Product, the sum of its weights times the rows of its values
//
// A total or product that is *exponential* has the further factor exp(rate * (exponent - top)) in each term. The loop
// takes the greatest exponent so far for the top, and scales its sums down whenever that grows: an online softmax.

#include <optional>

#include "compiler/ir/graph.h"

namespace tfc::ir {

struct Chain {
  struct Total {
    Value terms, identity;
    Op combiner;  ///< `param` if the node's region combines all totals together.
    bool is_exponential = false;
    bool operator==(const Total&) const = default;
  };
  struct Product {
    Value weights;
    /// [batch..., columns, width]. If these are halves, the weights are rounded to their dtype.
    Value values;
    bool is_exponential = false;
    bool operator==(const Product&) const = default;
  };
  /// The rows and the columns are each cut into segments by i64 offsets. A row's range lies within the columns' segment
  /// that has its own segment's number, and nothing outside that segment reaches its results, not even a NaN.
  struct Segments {
    Value rows, columns;
    bool operator==(const Segments&) const = default;
  };

  Chain() = default;
  explicit Chain(const Node& node);
  /// The node for this chain. The caller adds the combiner's region, if there is one.
  Node node() const;

  /// The exponents, terms and weights.
  Values pair_operands() const;
  const Sizes& pair_shape(const Graph& graph) const { return graph.shape(pair_operands()[0]); }
  std::vector<Type> result_types(const Graph& graph) const;
  /// Indices among the node's results.
  int first_total() const { return exponents != no_value; }
  int first_product() const { return first_total() + static_cast<int>(totals.size()); }

  Value begin = no_value, end = no_value;  ///< i64 from 0 to the columns. Scalars, or one for each row.
  Value exponents = no_value;
  double rate = 1;  ///< Above 0.
  std::vector<Total> totals;
  std::vector<Product> products;
  std::optional<Segments> segments;
  /// Whether its results end in 16 bits, so that its exponentials may be a GPU's approximate ones.
  bool is_rough = false;
};

/// Whether the node has as many operands as its attributes call for, which Chain's constructor assumes.
bool is_well_formed_chain(const Node& node);
bool has_combiner_region(const Node& chain);

/// What a chain's pair operands are made of, each in the order in which it is first met.
struct ChainParts {
  ChainParts(const Graph& graph, const Chain& chain);

  Values dots;
  /// The ops that differ from row to row and from column to column, and those that depend on `dots`.
  Values pair_ops;
  /// Broadcasts of what is the same for all rows, or for all columns.
  Values column_values, row_values;
  /// What differs along both, and comes from elsewhere, such as a stored bias.
  Values pair_inputs;
};

/// The operands from which element i of `v` takes element i: those of an elementwise op or a guard, and the mask and
/// indices of a gather of single elements. Scalars are left out, and any other op has none.
Values operands_in_place(const Graph& graph, Value v);

}  // namespace tfc::ir
