#pragma once

// More ways to arrange elements, made from those of views.h. Where one of those takes more keywords in a script,
// C++ has a second name, since an overload would make `jit(moveaxis)` and `diff(x, {.axis = 0})` ambiguous.

#include <string>
#include <vector>

#include "tfc/views.h"

namespace tfc {

/// `flatten`
Tensor ravel(const Operand& x);
/// Axis i of the result is axis `order[i]` of x.
Tensor permute_dims(const Operand& x, const std::vector<int>& order);
/// Swaps the last two axes.
Tensor matrix_transpose(const Operand& x);
/// `moveaxis` for several axes. The others keep their order.
Tensor move_axes(const Operand& x, const std::vector<int>& from, const std::vector<int>& to);
/// `roll` along several axes, by a shift for each or by one for all. Without axes it rolls the flattened tensor.
Tensor roll_axes(const Operand& x, const std::vector<Dim>& shifts, const AxesOption& options = {});
/// `repeat` with a count for each entry along the axis, or one for all. Their sum is read from the device.
Tensor repeat_each(const Operand& x, const Tensor& counts, AxisOption options = {});

struct MeshgridOptions {
  std::string indexing = "xy";  ///< Or "ij". With "xy", the first vector runs along axis 1 and the second along axis 0.
};
/// Each vector, broadcast to the grid that they span together.
Tensors meshgrid(const Tensors& vectors, const MeshgridOptions& options = {}, Location where = Location::current());

/// Joins the flattened parts.
Tensor concat_flattened(const Tensors& parts, Location where = Location::current());
/// Joins along axis 0, and takes a vector as a row.
Tensor vstack(const Tensors& parts, Location where = Location::current());
/// Joins along axis 1, or vectors end to end.
Tensor hstack(const Tensors& parts, Location where = Location::current());
/// Joins along axis 1, and takes a vector as a column.
Tensor column_stack(const Tensors& parts, Location where = Location::current());

struct DifferencesOptions {
  int axis = -1;
  int n = 1;         ///< How often to take differences.
  Tensor prepend{};  ///< Joined to x along the axis first. A scalar serves as one entry of every row.
  Tensor append{};
};
/// `diff` of any order.
Tensor differences(const Operand& x, const DifferencesOptions& options = {});

}  // namespace tfc
