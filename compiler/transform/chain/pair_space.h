#pragma once

// A *pair value* has an element for each pair of a row and a column: the result of a product, and whatever is made of
// that by elementwise ops, reshapes and transposes. A space is all pair values that hang together, with the *sinks*
// that use them up. Either none of a space is stored or all of it stays as it is, so that it has one set of bits.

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
    Axes depth;  ///< The operands' own.
  };
  struct Sink {
    Value op;
    /// The axes that it reduces or sums over. For a product, also those that its other operand lacks.
    Axes reduced, free{};
    Orientation orientation{};
    /// Whether no chain can be it: a scatter, or a sum over the batch alone. It then takes the rows in blocks.
    bool is_in_blocks = false;
  };

  /// All that hangs together with this contract.
  static PairSpace around(const Graph& graph, const std::vector<Values>& users, Value contract);

  /// Of a sink that is a contract: the pair value, and the other operand.
  std::pair<Value, Value> weights_and_values(const Graph& graph, Value contract) const;
  bool has(Value v) const { return layouts.contains(v); }

  NamedAxes axes;
  std::map<Value, Product> products;
  std::map<Value, Axes> layouts;  ///< Of each pair value.
  std::vector<Sink> sinks;
  /// Those that lead to a comparison of two values, or to another step function. They keep each rounding.
  std::set<Value> exact;
  /// The half in which tensor cores could take every operand, if the results end in 16 bits or are only totals.
  std::optional<DType> half;
  /// Why it cannot be chained, in words that follow "it is stored: ".
  std::string refusal;
  bool is_needed_whole = false;  ///< By the caller, or by a loop or branch.
};

}  // namespace tfc::ir
