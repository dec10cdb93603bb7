#pragma once

// A jagged rule says what a function does with a jagged argument, mostly by calling the `dense` function on its values.
// These are the usual rules, which a Binding names in `on_jagged`, and the parts from which to write others.

#include "bindings/jagged_value.h"

namespace tfc::script {

/// The function maps elements one by one, so its operands are lined up with the jagged one's entries.
Value each_element(const Builtin& dense, Values arguments);
/// The function treats each entry of its first argument by itself.
Value each_entry(const Builtin& dense, Values arguments);
/// The function works along the last axis of its first argument, which must not be the jagged one.
Value along_last_axis(const Builtin& dense, Values arguments);
/// The function works along its parameter `axis`, which must come after the jagged one.
Value along_later_axes(const Builtin& dense, Values arguments);

/// The result of `along_later_axes`, or nothing if the axes include the rows or the jagged one.
std::optional<Value> try_later_axes(const Builtin& dense, Values arguments);

/// `along_later_axes` where that applies. Otherwise it calls `within_rows`, which works along the jagged axis and has
/// the same parameters as the Binding's body.
template <auto within_rows>
Value along_any_axes(const Builtin& dense, Values arguments) {
  if (std::optional<Value> result = try_later_axes(dense, arguments)) return *result;
  return Body(within_rows)(arguments);
}

/// The first jagged tensor among the arguments, or among those that a `*rest` holds.
const Jagged& first_jagged(Args arguments);
/// Another operand, lined up with the entries of `x`.
Jagged lined_up(const Value& operand, const Jagged& x);

}  // namespace tfc::script
