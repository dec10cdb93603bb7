#pragma once

// A sum's term as a product. For select(keep, exp(c - m) / total * -2, 0):
//
//   coefficient   -2
//   masks         keep
//   factors       exp(c - m), and total as a divisor

#include "compiler/transform/chain/mask_ranges.h"

namespace tfc::ir {

struct Factors {
  struct Entry {
    Value value;
    bool divides;
    auto operator<=>(const Entry&) const = default;
  };

  Factors() = default;
  /// Takes a compact float apart.
  Factors(const Graph& graph, Value term);

  /// Moves the coefficient, and the factors that are the same along each row, into a product of their own.
  Factors take_per_row(const Graph& graph);
  /// The quotient, if this has all of the other's factors and the same masks.
  std::optional<Factors> divided_by(const Factors& other) const;
  /// Writes the product as a compact value.
  Value multiplied(Builder& builder, DType dtype) const;

  double coefficient = 1;
  Conditions masks;
  std::vector<Entry> entries;

 private:
  void split(const Graph& graph, Value given, bool divides);
};

}  // namespace tfc::ir
