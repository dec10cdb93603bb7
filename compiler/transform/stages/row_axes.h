#pragma once

// Which ops keep each row to itself, and where in their operands an element comes from.

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// For each axis of a value, its number among the axes that tell rows apart, or `within_row`. For rows along the last
/// axis of [a, b, n], that is {0, 1, within_row}.
using RowAxes = std::vector<int>;
inline constexpr int within_row = -1;

/// Whether it is elementwise, and checks nothing.
inline bool is_arithmetic(Op op) { return is_elementwise(op) && op != Op::guard; }

/// The RowAxes of the op's result, given an operand's. Nothing if the op may mix rows, or gives a row no fixed size.
std::optional<RowAxes> row_axes_through(const Graph& graph, Value op, Value operand, const RowAxes& axes);

/// An element of a value.
struct Element {
  Value value;
  Sizes index;
};

/// For an op that `row_axes_through` accepts, the element of each operand that gives this one of its result. An
/// operand of a concat or pad that does not cover it gives its nearest element.
std::vector<Element> sources_of(const Graph& graph, const Element& element, const RowAxes& axes);

}  // namespace tfc::ir
