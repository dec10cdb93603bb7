#pragma once

// The parts of neural networks, with PyTorch's layouts. Halves are computed in f32 and rounded once.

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

struct LayerNormOptions {
  Scalar eps = 1e-5;
};
/// Over the last axis. `weight` and `bias` may be `none`.
Tensor layer_norm(const Operand& x, const Tensor& weight = {}, const Tensor& bias = {},
                  const LayerNormOptions& options = {});

/// `x @ weight.T + bias`, with a weight of [outputs, inputs].
Tensor linear(const Operand& x, const Tensor& weight, const Tensor& bias = {});
/// The table's rows at these indices. A negative one is an error.
Tensor embedding(const Operand& indices, const Tensor& table);

/// One number for both axes of an image, or `{down, across}`.
struct Extent2 {
  Extent2(int both) : height(both), width(both) {}
  Extent2(int height, int width) : height(height), width(width) {}

  int height;
  int width;
};

struct Conv2dOptions {
  Extent2 stride = 1;
  Extent2 padding = 0;
  Extent2 dilation = 1;
  int groups = 1;
};
/// x is [batch, channels, height, width], `weight` [outputs, channels / groups, height, width], and `bias` [outputs].
/// The weight's height and width join the signature.
Tensor conv2d(const Operand& x, const Tensor& weight, const Tensor& bias = {}, const Conv2dOptions& options = {});

struct Pool2dOptions {
  std::optional<Extent2> stride{};  ///< The window's size, if left out.
  Extent2 padding = 0;              ///< It counts as the lowest value for a maximum, and as 0 for an average.
};
/// Over the last two axes.
Tensor max_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options = {});
Tensor avg_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options = {});

struct AttentionOptions {
  /// Hides later keys. The last query lines up with the last key, as it does with a cache of earlier keys.
  bool causal = false;
  Tensor mask{};   ///< Bools that say which keys each query sees, or numbers to add to the scores.
  Scalar scale{};  ///< 1 / sqrt(d), if left out.
};
/// For queries [..., n, d], keys [..., m, d] and values [..., m, e]. A query whose `mask` hides every key gives 0.
Tensor attention(const Operand& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options = {});

/// NumPy's. Operands are contracted from left to right.
Tensor einsum(const std::string& subscripts, const Tensors& operands, Location where = Location::current());

}  // namespace tfc
