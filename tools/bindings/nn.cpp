#include "tfc/nn.h"

#include "frontend/script/tensor_value.h"
#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

const Binding activations[] = {
    {"relu(x)", "x where it is positive, and 0 elsewhere.", unary<relu>},
    {"silu(x)", "x * sigmoid(x)", unary<silu>},
    {"gelu(x, approximate=\"none\")", R"(x times the normal distribution function of x, or its "tanh" approximation.)",
     [](Args a) -> Value { return gelu(a[0].tensor(), {a[1].text()}); }},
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

const Binding nn_functions[] = {
    {"softmax(x, axis=-1)", "exp(x), scaled to a sum of 1 along the axis.",
     [](Args a) -> Value { return softmax(a[0].tensor(), {a[1].small_integer()}); }},
    {"log_softmax(x, axis=-1)", "log(softmax(x)), without overflow.",
     [](Args a) -> Value { return log_softmax(a[0].tensor(), {a[1].small_integer()}); }},
    {"logsumexp(x, axis=None, keepdims=False)", "log(sum(exp(x))), without overflow.",
     [](Args a) -> Value { return logsumexp(a[0].tensor(), {a[1].axes(), a[2].truth()}); }},
    {"layer_norm(x, weight=None, bias=None, eps=1e-5)",
     "Mean 0 and variance 1 along the last axis, scaled and shifted.",
     [](Args a) -> Value {
       return layer_norm(a[0].tensor(), a[1].optional_tensor(), a[2].optional_tensor(), {a[3].tensor()});
     }},
    {"rms_norm(x, weight=None, eps=None)",
     "x over the root mean square of its last axis, scaled. eps defaults to the machine epsilon of f32, or of f64.",
     [](Args a) -> Value { return rms_norm(a[0].tensor(), a[1].optional_tensor(), {a[2].optional_tensor()}); }},
    {"group_norm(x, num_groups, weight=None, bias=None, eps=1e-5)",
     "Mean 0 and variance 1 in each group of channels of each sample of [batch, channels, ...], scaled and shifted.",
     [](Args a) -> Value {
       const GroupNormOptions options{a[4].tensor()};
       return group_norm(a[0].tensor(), a[1].small_integer(), a[2].optional_tensor(), a[3].optional_tensor(), options);
     }},
    {"batch_norm(x, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5)",
     "Normalizes each channel of [batch, channels, ...]. Training uses the batch, and updates the running variables.",
     [](Args a) -> Value {
       const BatchNormOptions options{a[5].truth(), a[6].tensor(), a[7].tensor()};
       return batch_norm(a[0].tensor(), running_statistic(a[1]), running_statistic(a[2]), a[3].optional_tensor(),
                         a[4].optional_tensor(), options);
     }},
    {"rotary(x, positions, base=10000)",
     "Turns features i and i + d / 2 of [..., d] by position * base ** (-2 * i / d). Positions broadcast to [...].",
     [](Args a) -> Value { return rotary(a[0].tensor(), a[1].tensor(), {a[2].tensor()}); }},
    {"resize(x, size=None, scale_factor=None, mode=\"nearest\", align_corners=False)",
     R"(Resamples the axes after the channels of [batch, channels, ...]. The mode may also be "bilinear".)",
     [](Args a) -> Value {
       const Shape size = a[1].is_none() ? Shape() : a[1].shape();
       return resize(a[0].tensor(), {size, scale_factors(a[2]), a[3].text(), a[4].truth()});
     }},
    {"linear(x, weight, bias=None)", "x @ weight.T + bias",
     [](Args a) -> Value { return linear(a[0].tensor(), a[1].tensor(), a[2].optional_tensor()); }},
    {"embedding(indices, table, padding_idx=None)",
     "The table's rows at these indices. The row at padding_idx gets no gradient.",
     [](Args a) -> Value { return embedding(a[0].tensor(), a[1].tensor(), {a[2].optional_tensor()}); }},
    {"attention(queries, keys, values, *, causal=False, mask=None, scale=None)",
     "softmax(queries @ keys.T * scale) @ values, over the last two axes.",
     [](Args a) -> Value {
       const AttentionOptions options{a[3].truth(), a[4].optional_tensor(), a[5].optional_tensor()};
       return attention(a[0].tensor(), a[1].tensor(), a[2].tensor(), options);
     }},
    {"einsum(subscripts, *operands)", R"(Sums of products, as in einsum("ij,jk->ik", a, b).)",
     [](Args a) -> Value { return einsum(a[0].text(), a[1].tensors()); }},
};

}  // namespace

void add_networks(Library& library) {
  library.add("elementwise", activations);
  library.add("networks", nn_functions);
}

}  // namespace tfc::script
