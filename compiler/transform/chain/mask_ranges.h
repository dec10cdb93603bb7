#pragma once

// Finds the columns of each row outside which a chain's terms change nothing. With i for the row and j for the column:
//
//   exp(select(j <= i & i - j < 512, s, -inf) - m)     ->     exp(s - m), from max(i - 511, 0) to i + 1
//
// A condition is solved for j where j occurs once in it, under sums, constant factors, divisions and `abs`. The other
// side may be any data of the row. What cannot be solved stays a mask.

#include <compare>
#include <set>

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// A compact bool, and the value that it must have.
struct Condition {
  Value value;
  bool holds;
  auto operator<=>(const Condition&) const = default;
};
using Conditions = std::set<Condition>;

/// select(condition, shown, hidden), where `hidden` is a given constant. With the sides swapped, the condition must
/// fail.
struct Masked {
  Condition condition;
  Value shown;
};
std::optional<Masked> as_masked(const Graph& graph, Value v, Bits hidden);

/// Conditions that hold wherever a compact value is not the combiner's identity. For a sum of select(keep, x, 0) * y,
/// that is `keep`. A NaN or an infinite y outside the mask does not count, since the mask was meant to hide it.
Conditions support_of(const Graph& graph, Value v, Op combiner);

struct ColumnRange {
  Value begin, end;    ///< Compact, and from 0 to the number of columns.
  Conditions settled;  ///< The conditions that hold throughout the range, and so need no test.
};
/// The range outside which one of the conditions fails.
ColumnRange range_where(Builder& builder, const Conditions& conditions, const Size& columns);

}  // namespace tfc::ir
