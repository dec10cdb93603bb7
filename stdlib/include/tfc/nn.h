#pragma once

// The parts of neural networks, with PyTorch's layouts. Halves are computed in f32 and rounded once.

#include "tfc/convolution.h"
#include "tfc/variable.h"
#include "tfc/views.h"

namespace tfc {

Tensor relu(const Operand& x);
/// x * sigmoid(x)
Tensor silu(const Operand& x);

struct GeluOptions {
  std::string approximate = "none";  ///< Or "tanh".
};
Tensor gelu(const Operand& x, const GeluOptions& options = {});

Tensor softmax(const Operand& x, AxisOption options = {-1});
Tensor log_softmax(const Operand& x, AxisOption options = {-1});

struct LogSumExpOptions {
  Axes axis{};
  bool keepdims = false;
};
/// log(sum(exp(x))), without overflow. It is -infinity over an empty axis.
Tensor logsumexp(const Operand& x, const LogSumExpOptions& options = {});

struct LayerNormOptions {
  Scalar eps = 1e-5;
};
/// Over the last axis. `weight` and `bias` may be `none`.
Tensor layer_norm(const Operand& x, const Tensor& weight = {}, const Tensor& bias = {},
                  const LayerNormOptions& options = {});

struct RmsNormOptions {
  Scalar eps{};  ///< If left out, the machine epsilon of f32, or of f64 for an x of that.
};
/// Divides by the root mean square of the last axis. `weight` has that axis's size, or is `none`.
Tensor rms_norm(const Operand& x, const Tensor& weight = {}, const RmsNormOptions& options = {});

struct GroupNormOptions {
  Scalar eps = 1e-5;
};
/// Normalizes each group of neighbouring channels in each sample of [batch, channels, ...]. `weight` and `bias` are
/// [channels], or `none`.
Tensor group_norm(const Operand& x, int num_groups, const Tensor& weight = {}, const Tensor& bias = {},
                  const GroupNormOptions& options = {});

/// A running mean or variance: a variable, a tensor where it is only read, or `none`.
struct RunningStatistic {
  RunningStatistic() = default;
  RunningStatistic(Variable variable) : variable(std::move(variable)) {}
  RunningStatistic(Tensor tensor) : tensor(std::move(tensor)) {}

  Tensor value() const { return variable.defined() ? Tensor(variable) : tensor; }

  Variable variable{};
  Tensor tensor{};
};

struct BatchNormOptions {
  bool training = false;
  Scalar momentum = 0.1;  ///< The batch's share in the new running statistics.
  Scalar eps = 1e-5;
};
/// Normalizes each channel of [batch, channels, ...] by the running statistics, or in training by the batch's own.
/// Training also moves the running ones, unless they are `none`, towards the batch's mean and unbiased variance. No
/// gradient passes through that update. All operands but x are [channels].
Tensor batch_norm(const Operand& x, const RunningStatistic& running_mean, const RunningStatistic& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {}, const BatchNormOptions& options = {});

struct RotaryOptions {
  Scalar base = 10000.0;
};
/// Turns features i and i + d / 2 of [..., d] by the angle `position * base^(-2 i / d)`. The positions broadcast to the
/// axes before the last: [length] serves [batch, heads, length, d].
Tensor rotary(const Operand& x, const Tensor& positions, const RotaryOptions& options = {});

/// Give `size` or `scale_factor`, with an entry for each axis after the channels, or one for all.
struct ResizeOptions {
  Shape size{};
  std::vector<double> scale_factor{};  ///< The new sizes are rounded down. Each factor has a trace of its own.
  std::string mode = "nearest";        ///< Or "bilinear", for [batch, channels, height, width].
  bool align_corners = false;          ///< Lines up the centres of the corner pixels, and not their outer edges.
};
/// PyTorch's `interpolate`, of [batch, channels, ...].
Tensor resize(const Operand& x, const ResizeOptions& options);

/// `x @ weight.T + bias`, with a weight of [outputs, inputs].
Tensor linear(const Operand& x, const Tensor& weight, const Tensor& bias = {});

struct EmbeddingOptions {
  Scalar padding_idx{};  ///< A row that is read like any other, but gets no gradient. If negative, from the end.
};
Tensor embedding(const Operand& indices, const Tensor& table, const EmbeddingOptions& options);
/// The table's rows at these indices. A negative one is an error.
Tensor embedding(const Operand& indices, const Tensor& table);

struct AttentionOptions {
  /// Hides later keys. The last query lines up with the last key, as it does with a cache of earlier keys.
  bool causal = false;
  Tensor mask{};   ///< Bools that say which keys each query sees, or numbers to add to the scores.
  Scalar scale{};  ///< 1 / sqrt(d), if left out.
};
/// For queries [..., n, d], keys [..., m, d] and values [..., m, e]. A query that sees no key gives 0.
/// Keys and values may have fewer heads, on the axis before m: each then serves as many neighbouring query heads.
Tensor attention(const Operand& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options = {});

/// NumPy's. Operands are contracted in the order that is cheapest for their sizes: inside `jit`, for those of the call
/// that is traced.
Tensor einsum(const std::string& subscripts, const Tensors& operands, Location where = Location::current());

}  // namespace tfc
