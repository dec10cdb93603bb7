#pragma once

// A *pair value* has an element for each pair of a row and a column: the result of a product, and whatever is made of
// that by elementwise ops, reshapes and transposes. A *pair space* is a connected set of pair values, with the *sinks*
// that consume them. In attention, the scores and the weights are pair values, and the maximum, the sum and the product
// with the values are sinks.
//
// A space is chained as a whole or not at all, so that all its sinks see the same bits.

#include <map>
#include <set>
#include <string>

#include "compiler/transform/chain/named_axes.h"

namespace tfc::ir {

/// Which axes a chain takes for its batch, its rows and its columns.
struct Orientation {
  AxisGroups batch;
  Axes rows, columns;

  AxisGroups groups() const { return joined(batch, {rows, columns}); }
};

struct PairSpace {
  struct Product {
    Axes batch, left, right;
    Axes depth;  ///< Only the operands have this axis.
  };
  struct Sink {
    Value op;
    /// The axes that it reduces or sums over. For a product, `free` are the pair value's axes that the other operand
    /// lacks.
    Axes reduced, free{};
    Orientation orientation{};
    /// Whether no chain can express it, as for a scatter or a sum over the batch alone. See row_blocks.h.
    bool is_in_blocks = false;
  };

  /// The space that this contract belongs to.
  static PairSpace around(const Graph& graph, const std::vector<Values>& users, Value contract);

  /// Of a sink that is a contract: the pair value, and the other operand.
  std::pair<Value, Value> weights_and_values(const Graph& graph, Value contract) const;
  bool has(Value v) const { return layouts.contains(v); }

  NamedAxes axes;
  std::map<Value, Product> products;
  std::map<Value, Axes> layouts;  ///< Of each pair value.
  std::vector<Sink> sinks;
  /// The pair values that lead to a comparison of two values, or to another step function such as `floor`. A small
  /// change there could flip a result, so they keep every rounding to a half.
  std::set<Value> exact;
  /// The half in which tensor cores could take every operand, if the results end in 16 bits or are only totals.
  std::optional<DType> half;
  /// Why it cannot be chained, in words that follow "it is stored: ".
  std::string refusal;
  bool is_needed_whole = false;  ///< Whether a pair value is a result, or a loop or branch uses it.
};

}  // namespace tfc::ir
