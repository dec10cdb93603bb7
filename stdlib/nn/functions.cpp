// Activations, softmax, linear layers, embeddings and attention.

#include <cmath>
#include <numbers>

#include "stdlib/support.h"
#include "tfc/nn.h"
#include "tfc/sizes.h"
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
  // For large x only the gradient needs the guard, and `stop_gradient` adds no work to the values.
  return bounded_below * gate(where(bounded_below > flat_beyond, stop_gradient(bounded_below), bounded_below));
}

/// x minus its maximum along the axis, which keeps `exp` finite and changes no softmax. The axis may be empty.
Tensor below_maximum(const char* function, const Tensor& x, int axis) {
  const int along = checked_axis(function, x, axis);
  return x - expand_dims(reduce(stop_gradient(x), -infinity, maximum, {.axis = along}), along);
}

/// Along the last axis. A row that is all -inf gives zeros.
Tensor softmax_or_zeros(const Tensor& scores) {
  const Tensor top = expand_dims(reduce(stop_gradient(scores), -infinity, maximum), -1);
  const Tensor weight = exp(scores - where(top == -infinity, 0, top));
  const Tensor total = sum(weight, {.axis = -1, .keepdims = true});
  return weight / where(total == 0, 1, total);
}

/// Whether each key head serves several query heads, which broadcasting alone would not allow. Both ways leave guards
/// on the sizes, so a call with other heads is traced anew.
bool has_fewer_heads(const Tensor& keys, const Tensor& queries) {
  if (keys.rank() < 3 || queries.rank() < 3) return false;
  const int64_t own = example_size(keys, -3).value_or(1);
  const int64_t theirs = example_size(queries, -3).value_or(1);
  if (own == 1 || theirs == 1 || own == theirs) return false;
  require(own > 0 && theirs % own == 0,
          "attention needs a number of key heads that divides that of the query heads, but got {} and {}", own, theirs);
  return true;
}

/// [..., heads, n, d] as [..., groups, heads / groups, n, d].
Tensor in_groups(const Tensor& x, const Dim& groups) {
  Shape shape = x.shape();
  shape.end()[-3] = floor_divide(x.size(-3), groups);
  shape.insert(shape.end() - 3, groups);
  return reshape(x, shape);
}

/// A reduction over several axes, seen as one over a last axis.
struct Reduction {
  Tensor rows;
  Shape shape_with_ones;  ///< Of the result, if the reduced axes are kept.
};

Reduction reduction_over(const char* function, const Tensor& x, const Axes& axes) {
  std::vector<bool> is_reduced(x.rank(), !axes.list);
  for (const int listed : axes.list.value_or(std::vector<int>())) {
    const int axis = checked_axis(function, x, listed);
    require(!is_reduced[axis], "{} got axis {} twice", function, axis);
    is_reduced[axis] = true;
  }

  std::vector<int> kept_axes;
  std::vector<int> reduced_axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_reduced[axis]) {
      reduced_axes.push_back(axis);
    } else {
      kept_axes.push_back(axis);
    }
  }

  Shape shape_of_rows;
  for (const int axis : kept_axes) shape_of_rows.push_back(x.size(axis));
  Shape shape_with_ones = x.shape();
  Tensor row_length = 1;
  for (const int axis : reduced_axes) {
    row_length *= x.size(axis);
    shape_with_ones[axis] = 1;
  }
  shape_of_rows.emplace_back(row_length);

  std::vector<int> order = kept_axes;
  order.insert(order.end(), reduced_axes.begin(), reduced_axes.end());
  return {reshape(transpose(x, order), shape_of_rows), shape_with_ones};
}

/// The rows at the padding index keep their values, and lose their gradient.
Tensor without_gradient_at(const Tensor& padding_idx, const Tensor& indices, const Tensor& rows, const Dim& count) {
  require(is_integer(padding_idx.dtype()) && padding_idx.rank() == 0,
          "embedding needs one integer for padding_idx, but got {}", describe(padding_idx));
  const Tensor given = padding_idx.astype(i64);
  check(given >= -count && given < count, "padding_idx {} is out of range for a table of {} rows", {given, count});
  const Tensor is_padding = indices.astype(i64) == where(given < 0, given + count, given);
  return where(leading(is_padding, rows.rank()), stop_gradient(rows), rows);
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

Tensor logsumexp(const Operand& x, const LogSumExpOptions& options) {
  return in_wide_floats(Key("logsumexp", options.axis, options.keepdims), x, [&](const Tensor& v) {
    const Reduction reduction = reduction_over("logsumexp", v, options.axis);
    // Unlike `max`, this takes empty rows.
    const Tensor largest = reduce(reduction.rows, -infinity, maximum);
    const Tensor shift = stop_gradient(where(isinf(largest), 0, largest));
    const Tensor finite_result = shift + log(sum(exp(reduction.rows - expand_dims(shift, -1)), {.axis = -1}));
    // The values are right without these cases, but the gradients would be inf / inf and 0 / 0.
    const Tensor result = where(largest == infinity, largest, where(largest == -infinity, -infinity, finite_result));
    return options.keepdims ? reshape(result, reduction.shape_with_ones) : result;
  });
}

Tensor linear(const Operand& x, const Tensor& weight, const Tensor& bias) {
  return fused(Key("linear"), x.where, {x, weight, bias}, [](const Tensors& in) {
    require(in[1].rank() == 2, "linear needs a weight of [outputs, inputs], but got {}", describe(in[1]));
    const Tensor y = matmul(in[0], in[1].T());
    return in[2].defined() ? y + in[2] : y;
  });
}

Tensor embedding(const Operand& indices, const Tensor& table) { return embedding(indices, table, {}); }

Tensor embedding(const Operand& indices, const Tensor& table, const EmbeddingOptions& options) {
  return fused(Key("embedding"), indices.where, {indices, table, options.padding_idx}, [](const Tensors& in) {
    require(is_integer(in[0].dtype()), "embedding needs integer indices, but got {}", describe(in[0]));
    check(in[0] >= 0, "index {} is out of range for a table of {} rows", {in[0], in[1].size(0)});
    const Tensor rows = take(in[1], in[0]);
    return in[2].defined() ? without_gradient_at(in[2], in[0], rows, in[1].size(0)) : rows;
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
    Tensor q = in[0];
    Tensor k = in[1];
    Tensor v = in[2];
    Tensor mask = in[3];
    require(q.rank() >= 2 && k.rank() >= 2 && v.rank() >= 2,
            "attention needs [..., n, d], [..., m, d] and [..., m, e], but got {}, {} and {}", describe(q), describe(k),
            describe(v));
    // Query heads that share a key head get an axis of their own, along which the keys broadcast.
    const bool shares_keys = has_fewer_heads(k, q);
    if (shares_keys) {
      q = in_groups(q, k.size(-3));
      if (mask.defined() && mask.rank() >= 3)
        mask = example_size(mask, -3) == 1 ? expand_dims(mask, -3) : in_groups(mask, k.size(-3));
      k = expand_dims(k, -3);
      if (v.rank() >= 3) v = expand_dims(v, -3);
    }
    const DType wide = accumulator_of(float_type({q, k}));
    const Tensor scale = in[4].defined() ? in[4].astype(wide) : rsqrt(q.size(-1).astype(wide));
    const Tensor across = swapaxes(k, -1, -2);
    // Scaled queries are less work than scaled scores, but halves would be rounded by that.
    Tensor scores =
        is_half(result_type({q, k})) ? matmul(q, across, {.dtype = wide}) * scale : matmul(q * scale, across);

    if (mask.defined()) scores = mask.dtype() == bool_ ? where(mask, scores, -infinity) : scores + mask;
    if (options.causal) {
      const Tensor last_seen = expand_dims(arange(q.size(-2)) + (k.size(-2) - q.size(-2)), 1);
      scores = where(arange(k.size(-2)) <= last_seen, scores, -infinity);
    }
    const Tensor mixed = matmul(softmax_or_zeros(widened(scores)).astype(float_type({v})), v);
    if (!shares_keys) return mixed;
    Shape shape = mixed.shape();
    shape.erase(shape.end() - 3);
    shape.end()[-3] = in[0].size(-3);
    return reshape(mixed, shape);
  });
}

}  // namespace tfc
