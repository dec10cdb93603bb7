#include "tfc/nn.h"

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/tensor_value.h"

namespace tfc::script {
namespace {

const Binding activations[] = {
    {"relu(x)", "x where it is positive, and 0 elsewhere.", unary<relu>},
    {"silu(x)", "x * sigmoid(x)", unary<silu>},
    {"gelu(x, approximate=\"none\")", R"(x times the normal distribution function of x, or its "tanh" approximation.)",
     [](const Tensor& x, const std::string& approximate) { return gelu(x, {approximate}); }},
};

RunningStatistic running_statistic(const Value& value) {
  if (value.as<VariableValue>()) return value.variable();
  return value.optional_tensor();
}

/// From None, one number, or a sequence of them.
std::vector<double> scale_factors(const Value& value) {
  if (value.is_none()) return {};
  if (!value.is_sequence()) return {value.real()};
  std::vector<double> factors;
  for (const Value& factor : value.items()) factors.push_back(factor.real());
  return factors;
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

/// The arguments are (x, positions, base).
Value jagged_rotary(const Builtin& dense, Values a) {
  const JaggedValue* x = a[0].as<JaggedValue>();
  if (x && x->rows.rank() >= 3) a[1] = entry_positions(a[1], x->rows);
  return along_last_axis(dense, std::move(a));
}

/// The arguments are (queries, keys, values, causal, mask, scale).
Value jagged_attention(const Builtin&, Values a) {
  const AttentionOptions options{a[3].truth(), a[4].optional_tensor(), a[5].optional_tensor()};
  return jagged_value(attention(jagged_of(a[0]), jagged_of(a[1]), jagged_of(a[2]), options));
}

Jagged softmax_rows(const Jagged& x, int axis) { return softmax(x, {axis}); }

const Binding nn_functions[] = {
    {"softmax(x, axis=-1)", "exp(x), scaled to a sum of 1 along the axis.",
     [](const Tensor& x, int axis) { return softmax(x, {axis}); }, along_any_axes<softmax_rows>},
    {"log_softmax(x, axis=-1)", "log(softmax(x)), without overflow.",
     [](const Tensor& x, int axis) { return log_softmax(x, {axis}); }, along_later_axes},
    {"logsumexp(x, axis=None, keepdims=False)", "log(sum(exp(x))), without overflow.",
     [](const Tensor& x, const Axes& axis, bool keepdims) { return logsumexp(x, {axis, keepdims}); }, along_later_axes},
    {"layer_norm(x, weight=None, bias=None, eps=1e-5)",
     "Mean 0 and variance 1 along the last axis, scaled and shifted.",
     [](const Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias, const Tensor& eps) {
       return layer_norm(x, weight, bias, {eps});
     },
     along_last_axis},
    {"rms_norm(x, weight=None, eps=None)",
     "x over the root mean square of its last axis, scaled. eps defaults to the machine epsilon of f32, or of f64.",
     [](const Tensor& x, const OptionalTensor& weight, const OptionalTensor& eps) {
       return rms_norm(x, weight, {eps});
     },
     along_last_axis},
    {"group_norm(x, num_groups, weight=None, bias=None, eps=1e-5)",
     "Mean 0 and variance 1 in each group of channels of each sample of [batch, channels, ...], scaled and shifted.",
     [](const Tensor& x, int num_groups, const OptionalTensor& weight, const OptionalTensor& bias, const Tensor& eps) {
       const GroupNormOptions options{eps};
       return group_norm(x, num_groups, weight, bias, options);
     }},
    {"batch_norm(x, running_mean: TensorLike | None, running_var: TensorLike | None, weight=None, bias=None, "
     "training=False, momentum=0.1, eps=1e-5)",
     "Normalizes each channel of [batch, channels, ...]. Training uses the batch, and updates the running variables.",
     [](const Tensor& x, const Value& running_mean, const Value& running_var, const OptionalTensor& weight,
        const OptionalTensor& bias, bool training, const Tensor& momentum, const Tensor& eps) {
       const BatchNormOptions options{training, momentum, eps};
       return batch_norm(x, running_statistic(running_mean), running_statistic(running_var), weight, bias, options);
     }},
    {"rotary(x, positions, base=10000)",
     "Turns features i and i + d / 2 of [..., d] by position * base ** (-2 * i / d). Positions broadcast to [...].",
     [](const Tensor& x, const Tensor& positions, const Tensor& base) { return rotary(x, positions, {base}); },
     jagged_rotary},
    {"resize(x, size: Integers | None=None, scale_factor: float | Sequence[float] | None=None, mode=\"nearest\", "
     "align_corners=False)",
     R"(Resamples the axes after the channels of [batch, channels, ...]. The mode may also be "bilinear".)",
     [](const Tensor& x, const Value& sizes, const Value& scale_factor, const std::string& mode, bool align_corners) {
       const Shape size = sizes.is_none() ? Shape() : sizes.shape();
       return resize(x, {size, scale_factors(scale_factor), mode, align_corners});
     }},
    {"linear(x, weight, bias=None)", "x @ weight.T + bias",
     [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias) { return linear(x, weight, bias); },
     each_entry},
    {"embedding(indices, table, padding_idx=None)",
     "The table's rows at these indices. The row at padding_idx gets no gradient.",
     [](const Tensor& indices, const Tensor& table, const OptionalTensor& padding_idx) {
       return embedding(indices, table, {padding_idx});
     },
     each_entry},
    {"attention(queries, keys, values, *, causal=False, mask=None, scale=None)",
     "softmax(queries @ keys.T * scale) @ values, over the last two axes.",
     [](const Tensor& queries, const Tensor& keys, const Tensor& values, bool causal, const OptionalTensor& mask,
        const OptionalTensor& scale) {
       const AttentionOptions options{causal, mask, scale};
       return attention(queries, keys, values, options);
     },
     jagged_attention},
    {"einsum(subscripts, *operands: TensorLike)", R"(Sums of products, as in einsum("ij,jk->ik", a, b).)",
     [](const std::string& subscripts, const Tensors& operands) { return einsum(subscripts, operands); }},
};

}  // namespace

void add_networks(Library& library) {
  library.add("elementwise", activations, each_element);
  library.add("networks", nn_functions);
}

}  // namespace tfc::script
