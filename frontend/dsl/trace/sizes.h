#pragma once

// Sizes as ops see them: constants outside a trace, and expressions inside. Code that uses only these serves both.

#include "frontend/dsl/trace/trace.h"

namespace tfc::detail {

Sizes sizes_of(const Tensor& x);
Dim to_dim(const Size& size);
Shape to_shape(const Sizes& sizes);
/// Any integer scalar, negative ones too. One that is data is read from the device.
Size to_integer(const Tensor& x, std::string_view what);
/// The same for one that must not be negative.
Size to_size(const Tensor& x);
Sizes to_sizes(std::span<const Tensor> shape);
/// The integer if the host knows it without reading data.
std::optional<Size> known_integer(const Tensor& x);

/// Its value in this call, unless it depends on data. Nothing but a message or a guarded choice may depend on it.
std::optional<int64_t> example_of(const Size& size);
/// Whether the relation holds, in all calls that share this trace. None if that depends on data.
std::optional<bool> decide(const Size& a, Relation relation, const Size& b);
/// The same value as an expression of bounded length. A slice names its operand's length several times, so in a chain
/// of slices the expressions would double at each link. A long size that depends on data becomes a new symbol. In any
/// other, guards choose one side of each min and max.
Size shortened_size(const Size& size);
/// The length of a slice whose bounds depend on data, as a symbol. The algebra cancels `(row * n + i) / n` only where n
/// is one, and kernels would otherwise divide for each element. `likely` guides the choice of schedules.
Size named_length(const Size& length, const Size& likely);
/// Fails with the message unless the relation holds: now, or if it depends on data, when the program runs.
void require(const Size& a, Relation relation, const Size& b, FunctionRef<std::string()> message);
void require_shape(const Sizes& a, const Sizes& b, FunctionRef<std::string()> message);

/// NumPy's broadcasting. `name` is the op's, for the message.
Sizes broadcast_sizes(std::string_view name, const std::vector<Sizes>& shapes, FunctionRef<std::string()> operands);
Sizes broadcast_sizes(std::string_view name, const Tensors& operands);

/// The axis as a number from 0, where a negative one counts from the end. Fails if it is out of range.
int checked_axis(std::string_view name, int axis, int rank);
/// For each axis, whether it is listed.
std::vector<bool> chosen_axes(std::string_view name, const Axes& axes, int rank);

/// "[2, 3]"
std::string describe(const Sizes& shape);
/// "f32[2], i32[3] and f32[]"
std::string describe(const Tensors& tensors);

}  // namespace tfc::detail
