#include <cmath>
#include <numbers>

#include "stdlib/support.h"
#include "tfc/nn.h"
#include "tfc/warning.h"

namespace tfc {
namespace {

using namespace lib;

/// `f(x in at least f32)`, rounded to x's dtype.
Tensor in_wide_floats(const Key& key, const Operand& x, FunctionRef<Tensor(const Tensor&)> f) {
  return fused(key, x.where, {x}, [&](const Tensors& in) { return f(widened(in[0])).astype(float_type({in[0]})); });
}

/// `x * gate(x)`, for a gate that rises from 0 to 1. Far from 0 the gate is flat, and an infinity times its value or
/// its slope would be NaN.
Tensor gated(const Tensor& x, FunctionRef<Tensor(const Tensor&)> gate) {
  constexpr double flat_beyond = 1000;
  const Tensor bounded_below = where(x < -flat_beyond, -flat_beyond, x);
  // Above, the values need no bound, and this costs them nothing.
  return bounded_below * gate(where(bounded_below > flat_beyond, stop_gradient(bounded_below), bounded_below));
}

/// Minus the largest along the axis, which keeps `exp` finite and changes no softmax. The axis may be empty.
Tensor below_maximum(const char* function, const Tensor& x, int axis) {
  const int along = checked_axis(function, x, axis);
  return x - expand_dims(reduce(stop_gradient(x), -infinity, maximum, {.axis = along}), along);
}

}  // namespace

Tensor relu(const Operand& x) {
  return fused(Key("relu"), x.where, {x}, [](const Tensors& in) { return where(in[0] <= 0, 0, in[0]); });
}

Tensor silu(const Operand& x) {
  return in_wide_floats(Key("silu"), x,
                        [](const Tensor& v) { return gated(v, [](const Tensor& z) { return sigmoid(z); }); });
}

Tensor gelu(const Operand& x, const GeluOptions& options) {
  return in_wide_floats(Key("gelu", options.approximate), x, [&](const Tensor& v) {
    const bool by_tanh = options.approximate == "tanh";
    require(by_tanh || options.approximate == "none", R"(gelu needs approximate "none" or "tanh", but got "{}")",
            options.approximate);
    return gated(v, [&](const Tensor& z) {
      if (by_tanh) return 0.5 + 0.5 * tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z));
      return 0.5 + 0.5 * erf(z * (1 / std::numbers::sqrt2));
    });
  });
}

Tensor softmax(const Operand& x, AxisOption options) {
  return in_wide_floats(Key("softmax", options.axis), x, [&](const Tensor& v) {
    const Tensor weight = exp(below_maximum("softmax", v, options.axis));
    return weight / sum(weight, {.axis = options.axis, .keepdims = true});
  });
}

Tensor log_softmax(const Operand& x, AxisOption options) {
  return in_wide_floats(Key("log_softmax", options.axis), x, [&](const Tensor& v) {
    const Tensor shifted = below_maximum("log_softmax", v, options.axis);
    return shifted - log(sum(exp(shifted), {.axis = options.axis, .keepdims = true}));
  });
}

Tensor layer_norm(const Operand& x, const Tensor& weight, const Tensor& bias, const LayerNormOptions& options) {
  return fused(Key("layer_norm"), x.where, {x, weight, bias, options.eps}, [](const Tensors& in) {
    const ReduceOptions along_row{.axis = checked_axis("layer_norm", in[0], -1), .keepdims = true};
    const Tensor wide = widened(in[0]);
    const Tensor centred = wide - mean(wide, along_row);
    Tensor y = centred * rsqrt(mean(square(centred), along_row) + in[3]);
    if (in[1].defined()) y *= in[1];
    if (in[2].defined()) y += in[2];
    return y.astype(float_type({in[0]}));
  });
}

Tensor linear(const Operand& x, const Tensor& weight, const Tensor& bias) {
  return fused(Key("linear"), x.where, {x, weight, bias}, [](const Tensors& in) {
    require(in[1].rank() == 2, "linear needs a weight of [outputs, inputs], but got {}", describe(in[1]));
    const Tensor y = matmul(in[0], in[1].T());
    return in[2].defined() ? y + in[2] : y;
  });
}

Tensor embedding(const Operand& indices, const Tensor& table) {
  return fused(Key("embedding"), indices.where, {indices, table}, [](const Tensors& in) {
    require(is_integer(in[0].dtype()), "embedding needs integer indices, but got {}", describe(in[0]));
    check(in[0] >= 0, "index {} is out of range for a table of {} rows", {in[0], in[1].size(0)});
    return take(in[1], in[0]);
  });
}

Tensor attention(const Operand& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options) {
  const CallSite site(queries.where);
  if (options.mask.defined() && is_integer(options.mask.dtype()))
    warn(
        "attention adds a mask of integers to the scores, so a 0 hides nothing; for a mask that says which keys are "
        "seen, write `mask != 0`");
  const Tensors arguments{queries, keys, values, options.mask, options.scale};
  return fused(Key("attention", options.causal), queries.where, arguments, [&](const Tensors& in) {
    const Tensor& q = in[0];
    const Tensor& k = in[1];
    const Tensor& v = in[2];
    const Tensor& mask = in[3];
    require(q.rank() >= 2 && k.rank() >= 2 && v.rank() >= 2,
            "attention needs [..., n, d], [..., m, d] and [..., m, e], but got {}, {} and {}", describe(q), describe(k),
            describe(v));
    const DType wide = accumulator_of(float_type({q, k}));
    const Tensor scale = in[4].defined() ? in[4].astype(wide) : rsqrt(q.size(-1).astype(wide));
    const Tensor across = swapaxes(k, -1, -2);
    // Scaled queries are less work than scaled scores, but halves would be rounded by that.
    Tensor scores =
        is_half(result_type({q, k})) ? matmul(q, across, {.dtype = wide}) * scale : matmul(q * scale, across);

    Tensor sees_a_key;
    if (mask.defined()) scores = mask.dtype() == bool_ ? where(mask, scores, -infinity) : scores + mask;
    if (options.causal) {
      const Tensor last_seen = expand_dims(arange(q.size(-2)) + (k.size(-2) - q.size(-2)), 1);
      scores = where(arange(k.size(-2)) <= last_seen, scores, -infinity);
      sees_a_key = last_seen >= 0;
    }
    if (mask.defined()) sees_a_key = any(scores != -infinity, {.axis = -1, .keepdims = true});
    const Tensor weights =
        sees_a_key.defined() ? where(sees_a_key, softmax(where(sees_a_key, scores, 0)), 0) : softmax(scores);
    return matmul(weights.astype(float_type({v})), v);
  });
}

}  // namespace tfc
