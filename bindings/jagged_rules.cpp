#include "bindings/jagged_rules.h"

#include "frontend/script/values/containers.h"

namespace tfc::script {

const Jagged& first_jagged(Args arguments) {
  for (const Value& argument : arguments) {
    if (argument.as<JaggedValue>()) return jagged_of(argument);
    const Sequence* rest = argument.as<Sequence>();
    if (!rest) continue;
    for (const Value& item : rest->items())
      if (item.as<JaggedValue>()) return jagged_of(item);
  }
  fail("a jagged rule needs a jagged argument");
}

Jagged lined_up(const Value& operand, const Jagged& x) {
  return operand.as<JaggedValue>() ? jagged_of(operand) : spread(operand.tensor(), x);
}

Value each_element(const Builtin& dense, Values arguments) {
  const Jagged x = first_jagged(arguments);
  for (Value& argument : arguments)
    if (argument.as<JaggedValue>() || argument.is_tensor() || argument.is_sequence())
      argument = aligned_values(lined_up(argument, x), x);
  return jagged_value(x.with_values(dense.call_bound(arguments).tensor()));
}

Value each_entry(const Builtin& dense, Values arguments) {
  // If some other argument is the jagged one, the dense function fails with a message that names it.
  if (!arguments[0].as<JaggedValue>()) return dense.call_bound(arguments);
  const Jagged x = jagged_of(arguments[0]);
  arguments[0] = x.values;
  return jagged_value(x.with_values(dense.call_bound(arguments).tensor()));
}

Value along_last_axis(const Builtin& dense, Values arguments) {
  const JaggedValue* x = arguments[0].as<JaggedValue>();
  if (x && x->rows.rank() < 3)
    fail("{} of a jagged tensor needs an axis after the jagged one, but got values {}", dense.name(),
         describe(x->rows.values));
  return each_entry(dense, std::move(arguments));
}

std::optional<Value> try_later_axes(const Builtin& dense, Values arguments) {
  if (!arguments[0].as<JaggedValue>()) return dense.call_bound(arguments);
  const int rank = jagged_of(arguments[0]).rank();
  Value& given = arguments.at(dense.position_of("axis"));
  const Axes axes = given.axes();
  if (!axes.list) return {};
  // Axis 0 is the rows and axis 1 the jagged one. In the values those two are one axis, so later ones move down by one.
  Values shifted;
  for (const int axis : *axes.list) {
    if ((axis < 0 ? axis + rank : axis) < 2) return {};
    shifted.emplace_back(axis < 0 ? axis : axis - 1);
  }
  given = shifted.size() == 1 ? shifted[0] : tuple_of(shifted);
  return each_entry(dense, std::move(arguments));
}

Value along_later_axes(const Builtin& dense, Values arguments) {
  if (std::optional<Value> result = try_later_axes(dense, std::move(arguments))) return *result;
  fail("{} of a jagged tensor needs an axis after the jagged one", dense.name());
}

}  // namespace tfc::script
