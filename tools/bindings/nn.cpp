#include "tfc/nn.h"

#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

Extent2 extent_of(const Value& value) {
  if (!value.is_sequence()) return value.small_integer();
  const Values both = value.items();
  if (both.size() != 2) value.mismatch("one integer or two");
  return {both[0].small_integer(), both[1].small_integer()};
}

template <Tensor (*F)(const Operand&, Extent2, const Pool2dOptions&)>
Value pooled(Args a) {
  return F(a[0].tensor(), extent_of(a[1]), {extent_of(a[2].is_none() ? a[1] : a[2]), extent_of(a[3])});
}

const Binding activations[] = {
    {"relu(x)", "x where it is positive, and 0 elsewhere.", unary<relu>},
    {"silu(x)", "x * sigmoid(x)", unary<silu>},
    {"gelu(x, approximate=\"none\")", R"(x times the normal distribution function of x, or its "tanh" approximation.)",
     [](Args a) -> Value { return gelu(a[0].tensor(), {a[1].text()}); }},
};

const Binding nn_functions[] = {
    {"softmax(x, axis=-1)", "exp(x), scaled to a sum of 1 along the axis.",
     [](Args a) -> Value { return softmax(a[0].tensor(), {a[1].small_integer()}); }},
    {"log_softmax(x, axis=-1)", "log(softmax(x)), without overflow.",
     [](Args a) -> Value { return log_softmax(a[0].tensor(), {a[1].small_integer()}); }},
    {"layer_norm(x, weight=None, bias=None, eps=1e-5)",
     "Mean 0 and variance 1 along the last axis, scaled and shifted.",
     [](Args a) -> Value {
       return layer_norm(a[0].tensor(), a[1].optional_tensor(), a[2].optional_tensor(), {a[3].tensor()});
     }},
    {"linear(x, weight, bias=None)", "x @ weight.T + bias",
     [](Args a) -> Value { return linear(a[0].tensor(), a[1].tensor(), a[2].optional_tensor()); }},
    {"embedding(indices, table)", "The table's rows at these indices.",
     [](Args a) -> Value { return embedding(a[0].tensor(), a[1].tensor()); }},
    {"conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
     "Of [batch, channels, height, width] with [outputs, channels / groups, height, width].",
     [](Args a) -> Value {
       const Conv2dOptions options{extent_of(a[3]), extent_of(a[4]), extent_of(a[5]), a[6].small_integer()};
       return conv2d(a[0].tensor(), a[1].tensor(), a[2].optional_tensor(), options);
     }},
    {"max_pool2d(x, size, stride=None, padding=0)", "The largest of each window over the last two axes.",
     pooled<max_pool2d>},
    {"avg_pool2d(x, size, stride=None, padding=0)", "The mean of each window over the last two axes.",
     pooled<avg_pool2d>},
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
