#pragma once

// Rearrangements. Inside `jit` they only change how an index is computed, and never copy.

#include "tfc/tensor.h"

namespace tfc {

/// One axis, several, or by default all. Negative ones count from the end.
struct Axes {
  Axes() = default;
  Axes(int axis) : list({{axis}}) {}
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  std::optional<std::vector<int>> list;
};

struct AxesOption {
  Axes axis{};
};
struct AxisOption {
  int axis = 0;
};

/// One size may be -1, for whatever is left.
Tensor reshape(const Operand& x, const Shape& shape);
Tensor flatten(const Operand& x);
/// Axis i of the result is axis `order[i]` of x. By default they are reversed.
Tensor transpose(const Operand& x, const Axes& order = {});
Tensor swapaxes(const Operand& x, int a, int b);
Tensor moveaxis(const Operand& x, int from, int to);
Tensor expand_dims(const Operand& x, int axis);
/// Drops these axes, or all, of size 1.
Tensor squeeze(const Operand& x, const AxesOption& options = {});
Tensor broadcast_to(const Operand& x, const Shape& shape);
Tensors broadcast_arrays(const Tensors& tensors, Location where = Location::current());

Tensor flip(const Operand& x, const AxesOption& options = {});

struct RollOptions {
  std::optional<int> axis{};  ///< Left out, it rolls the flattened tensor.
};
Tensor roll(const Operand& x, const Dim& shift, const RollOptions& options = {});

struct PadOptions {
  std::string mode = "constant";  ///< Or "edge", "wrap", "reflect" or "symmetric", as in NumPy.
  Scalar value = 0;
};
/// Sizes to add before and after, for each axis; one pair serves all axes.
Tensor pad(const Operand& x, const std::vector<std::pair<Dim, Dim>>& widths, const PadOptions& options = {});

Tensor concat(const Tensors& parts, AxisOption options = {}, Location where = Location::current());
/// The same for two or more parts of one shape, with a schedule: one thread computes an element of every part, so they
/// can share work, and each row along the axis stays in group memory for the next such stage. A run of them is one
/// kernel, with the elementwise work and the views of rows between and after them. The axis's size must be static.
Tensor concat_staged(const Tensors& parts, AxisOption options = {}, Location where = Location::current());
Tensor stack(const Tensors& parts, AxisOption options = {}, Location where = Location::current());
/// The slices along an axis, whose size joins the signature.
Tensors unstack(const Operand& x, AxisOption options = {});
/// Equal parts.
Tensors split(const Operand& x, int parts, AxisOption options = {});
Tensor tile(const Operand& x, const Shape& repetitions);
Tensor repeat(const Operand& x, const Dim& times, AxisOption options = {});
/// Differences of neighbours.
Tensor diff(const Operand& x, AxisOption options = {-1});
/// Zeros above, or below, diagonal `k` of the last two axes.
Tensor tril(const Operand& x, const Dim& k = 0);
Tensor triu(const Operand& x, const Dim& k = 0);

/// Turns `axis` into [ceil(n / size), size], and pads the end with 0.
Tensor split_dim(const Operand& x, const Dim& size, int axis = 0);
/// Joins `axis` with the one before it, and crops the result to `size` if that is given.
Tensor merge_dim(const Operand& x, int axis = 1, const Dim& size = {});

/// The size as a host integer. Inside `jit`, another size traces the function again.
int64_t static_size(const Operand& x, int axis);
/// The same for an integer argument, or any expression of sizes.
int64_t static_value(const Operand& size);

}  // namespace tfc
