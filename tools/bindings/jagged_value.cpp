#include "tools/bindings/jagged_value.h"

#include <set>

#include "frontend/script/containers.h"
#include "tfc/creation.h"

namespace tfc::script {
namespace {

/// Another operand, lined up with the entries of `x`.
Jagged lined_up(const Value& operand, const Jagged& x) {
  return operand.as<JaggedValue>() ? jagged_of(operand) : spread(operand.tensor(), x);
}

Value elementwise(const Builtin& function, Values arguments, const Jagged& x) {
  for (Value& argument : arguments)
    if (argument.as<JaggedValue>() || argument.is_tensor() || argument.is_sequence())
      argument = aligned_values(lined_up(argument, x), x);
  return jagged_value(x.with_values(function.call_bound(arguments).tensor()));
}

/// For a function that treats each entry of its first argument by itself.
Value on_values(const Builtin& function, Values arguments) {
  const Jagged x = jagged_of(arguments[0]);
  arguments[0] = x.values;
  return jagged_value(x.with_values(function.call_bound(arguments).tensor()));
}

/// The jagged tensor's values with zeros outside all rows, where they may hold anything.
Tensor values_within_rows(const Jagged& x) {
  const Tensor entry = arange(x.values.size(0));
  Tensor inside = entry >= x.offsets[0] && entry < x.offsets[-1];
  while (inside.rank() < x.values.rank()) inside = expand_dims(inside, -1);
  return where(inside, x.values, zeros({}, x.dtype()));
}

/// Positions that broadcast to the values of x without their last axis. Any axes that they lack, such as that of the
/// heads, come after the jagged one.
Tensor entry_positions(const Value& positions, const Jagged& x) {
  if (!positions.as<JaggedValue>()) {
    if (positions.tensor().rank() == 0) return positions.tensor();
    fail("rotary of a jagged tensor needs jagged positions or one number, but got {}", summary(positions));
  }
  const Jagged& given = jagged_of(positions);
  Tensor values = aligned_values(given, x.with_values(given.values));
  while (values.rank() < x.values.rank() - 1) values = expand_dims(values, -1);
  return values;
}

/// For a function that works along the last axis of its first argument, which must not be the jagged axis.
Value along_last_axis(const Builtin& function, Values arguments) {
  const std::string_view name = function.name();
  if (!arguments[0].as<JaggedValue>()) return function.call_bound(arguments);  // It names the jagged one as wrong.
  const Jagged x = jagged_of(arguments[0]);
  if (x.rank() < 3)
    fail("{} of a jagged tensor needs an axis after the jagged one, but got values {}", name, describe(x.values));
  if (name == "rotary") arguments[1] = entry_positions(arguments[1], x);
  if (name == "categorical") arguments[0] = jagged_value(x.with_values(values_within_rows(x)));
  return on_values(function, std::move(arguments));
}

/// If the axes at `position` all come after the jagged one, the function applies to the values.
std::optional<Value> on_later_axes(const Builtin& function, Values arguments, size_t position) {
  const int rank = jagged_of(arguments[0]).rank();
  const Axes axes = arguments[position].axes();
  if (!axes.list) return {};
  Values shifted;
  for (const int axis : *axes.list) {
    if ((axis < 0 ? axis + rank : axis) < 2) return {};
    shifted.emplace_back(axis < 0 ? axis : axis - 1);
  }
  arguments[position] = shifted.size() == 1 ? shifted[0] : tuple_of(shifted);
  return on_values(function, std::move(arguments));
}

/// `min` and `max`, whose arguments are (x, others, axis, keepdims, key).
Value extreme(const Builtin& function, const Values& a, const Jagged& first_jagged) {
  const bool largest = function.name() == "max";
  if (a[1].truth()) {
    Jagged best = lined_up(a[0], first_jagged);
    for (const Value& other : a[1].items())
      best = largest ? maximum(lined_up(other, first_jagged), best) : minimum(lined_up(other, first_jagged), best);
    return jagged_value(best);
  }
  if (std::optional<Value> result = on_later_axes(function, a, 2)) return *result;
  const ReduceOptions options{a[2].axes(), a[3].truth()};
  return largest ? max(jagged_of(a[0]), options) : min(jagged_of(a[0]), options);
}

Value loss(std::string_view name, const Values& a, const Jagged& first_jagged) {
  const Jagged x = lined_up(a[0], first_jagged);
  const Jagged y = lined_up(a[1], first_jagged);
  const LossOptions options{a[2].text()};
  Tensor result;
  if (name == "mse_loss") result = mse_loss(x, y, options);
  if (name == "l1_loss") result = l1_loss(x, y, options);
  if (name == "huber_loss") result = huber_loss(x, y, {options.reduction, a[3].tensor()});
  if (name == "cross_entropy") result = cross_entropy(x, y, {options.reduction, a[3].optional_tensor(), a[4].tensor()});
  if (name == "bce_with_logits") result = bce_with_logits(x, y, options);
  return options.reduction == "none" ? jagged_value(first_jagged.with_values(result)) : Value(result);
}

/// Functions whose second argument is an axis.
Value along_axis(const Builtin& function, const Values& a) {
  if (std::optional<Value> result = on_later_axes(function, a, 1)) return *result;
  const std::string_view name = function.name();
  const Jagged& x = jagged_of(a[0]);
  if (name == "sum") return sum(x, {a[1].axes(), a[2].truth(), a[3].optional_dtype()});
  if (name == "mean") return mean(x, {a[1].axes(), a[2].truth(), a[3].optional_dtype()});
  if (name == "softmax") return jagged_value(softmax(x, {a[1].small_integer()}));
  if (name == "sort") return jagged_value(tfc::sort(x, {a[1].small_integer(), a[2].truth()}));
  if (name == "argsort") return jagged_value(argsort(x, {a[1].small_integer(), a[2].truth()}));
  if (name == "cumsum")
    return jagged_value(cumsum(x, {a[1].optional_integer(), a[2].optional_dtype(), a[3].truth(), a[4].truth()}));
  fail("{} of a jagged tensor needs an axis after the jagged one", name);
}

const Binding jagged_methods[] = {
    {"astype(self, dtype)", "The same values in another dtype.",
     [](Args a) -> Value { return jagged_value(jagged_of(a[0]).astype(a[1].dtype())); }},
    {"with_values(self, values)", "The same rows with other values.",
     [](Args a) -> Value { return jagged_value(jagged(a[1].tensor(), jagged_of(a[0]).offsets)); }},
};

}  // namespace

std::string JaggedValue::repr() const {
  return fmt::format("jagged({}, {})", to_string(rows.values), to_string(rows.offsets));
}

std::optional<Value> JaggedValue::attribute(std::string_view name) const {
  if (name == "values") return Value(rows.values);
  if (name == "offsets") return Value(rows.offsets);
  if (name == "lengths") return Value(rows.lengths());
  if (name == "dtype") return Value(rows.dtype());
  if (name == "ndim") return Value(rows.rank());
  return {};
}

std::span<const Binding> JaggedValue::methods() const { return jagged_methods; }

Value JaggedValue::item(const Value& index) const {
  if (const Sequence* indices = index.as<Sequence>(); indices && indices->is_tuple()) {
    const Values parts = index.items();
    const SliceValue* all = parts.empty() ? nullptr : parts[0].as<SliceValue>();
    if (parts.size() != 2 || !all || !all->start.is_none() || !all->stop.is_none() || !all->step.is_none() ||
        parts[1].as<SliceValue>())
      fail(
          "a jagged tensor takes an index of rows, or [:, k] for entry k of each row; for more, use `slice_rows` or "
          "`map_rows`");
    return entry_of_rows(rows, parts[1].tensor());
  }
  const Tensor row = index.tensor();
  if (row.rank() > 0) return jagged_value(row.dtype() == bool_ ? mask_rows(rows, row) : select_rows(rows, row));
  const Tensor starts = rows.offsets[slice(none, -1)];
  const Tensor stops = rows.offsets[slice(1)];
  return rows.values[slice(starts[row], stops[row])];
}

Value JaggedValue::with_parts(Values parts) const {
  return jagged_value({parts[0].tensor(), parts[1].tensor(), rows.site});
}

std::optional<Value> JaggedValue::intercept(const Builtin& function, const Call& call) const {
  using Names = std::set<std::string_view>;
  static const Names per_entry{"dropout",   "embedding",  "full_like", "layer_norm",    "linear",
                               "ones_like", "randn_like", "rand_like", "stop_gradient", "zeros_like"};
  static const Names with_axis{"all",    "any",     "argmax",      "argmin",    "argsort", "cumprod",
                               "cumsum", "sum",     "log_softmax", "logsumexp", "mean",    "norm",
                               "prod",   "softmax", "sort",        "std",       "var"};
  static const Names with_last_axis{"categorical", "rms_norm", "rotary"};
  const std::string_view name = function.name();
  if (name == "multiply") {
    const Values factors = function.bind(call);
    return jagged_value(lined_up(factors[0], rows) * lined_up(factors[1], rows));
  }
  if (function.group() == "elementwise") return elementwise(function, function.bind(call), rows);
  if (function.group() == "losses") return loss(name, function.bind(call), rows);
  if (name == "min" || name == "max") return extreme(function, function.bind(call), rows);
  if (per_entry.contains(name)) return on_values(function, function.bind(call));
  if (with_last_axis.contains(name)) return along_last_axis(function, function.bind(call));
  if (with_axis.contains(name)) return along_axis(function, function.bind(call));
  if (name == "attention") {
    const Values a = function.bind(call);
    const AttentionOptions options{a[3].truth(), a[4].optional_tensor(), a[5].optional_tensor()};
    return jagged_value(attention(jagged_of(a[0]), jagged_of(a[1]), jagged_of(a[2]), options));
  }
  if (name != "matmul" && name != "vecdot" && name != "expand_dims") return {};

  const Values a = function.bind(call);
  if (name == "matmul") return jagged_value(matmul(jagged_of(a[0]), a[1].tensor()));
  if (name == "vecdot") return jagged_value(vecdot(lined_up(a[0], rows), lined_up(a[1], rows)));
  return jagged_value(expand_dims(jagged_of(a[0]), a[1].small_integer()));
}

}  // namespace tfc::script
