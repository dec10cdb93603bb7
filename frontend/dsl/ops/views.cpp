// Rearrangements of one tensor. Outside a trace they copy only for a reshape that strides cannot express.

#include <algorithm>
#include <numeric>

#include "frontend/dsl/ops/view_primitives.h"
#include "tfc/elementwise.h"

namespace tfc {

using namespace detail;

Tensor reshape(const Operand& x, const Shape& shape) {
  const CallSite at(x.where);
  Sizes sizes;
  std::optional<size_t> open;  // The axis whose size is given as -1.
  for (const Dim& size : shape) {
    const auto known = known_integer(size);
    const bool is_open = known && example_of(*known) == -1 && decide(*known, Relation::equal, -1);
    if (is_open && open) fail("reshape can work out only one size, but got -1 twice");
    if (is_open) open = sizes.size();
    sizes.push_back(is_open ? 1 : to_size(size));
  }
  const Size count = ir::product(sizes_of(x)), given = ir::product(sizes);
  const auto message = [&] {
    Sizes shown = sizes;
    if (open) shown[*open] = -1;
    return fmt::format("reshape needs the same number of elements, but got {} and {}", describe(x), describe(shown));
  };
  if (open && given == 0) throw Error(message());
  if (open) sizes[*open] = floor_div(count, given);
  require(ir::product(sizes), Relation::equal, count, message);
  return reshape_view(x, sizes);
}

Tensor flatten(const Operand& x) {
  const CallSite at(x.where);
  return reshape_view(x, {ir::product(sizes_of(x))});
}

Tensor transpose(const Operand& x, const Axes& order) {
  const CallSite at(x.where);
  const int rank = x.rank();
  std::vector<int64_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (order.list) {
    if (std::ranges::count(chosen_axes("transpose", order, rank), true) != rank)
      fail("transpose needs all {} axes of {}, but got {}", rank, describe(x), order.list->size());
    for (int axis = 0; axis < rank; ++axis) axes[axis] = checked_axis("transpose", (*order.list)[axis], rank);
  }
  return transpose_view(x, axes);
}

Tensor swapaxes(const Operand& x, int a, int b) {
  const CallSite at(x.where);
  std::vector<int64_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[checked_axis("swapaxes", a, x.rank())], order[checked_axis("swapaxes", b, x.rank())]);
  return transpose_view(x, order);
}

Tensor moveaxis(const Operand& x, int from, int to) {
  const CallSite at(x.where);
  std::vector<int64_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  from = checked_axis("moveaxis", from, x.rank());
  to = checked_axis("moveaxis", to, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose_view(x, order);
}

Tensor expand_dims(const Operand& x, int axis) {
  const CallSite at(x.where);
  Sizes shape = sizes_of(x);
  shape.insert(shape.begin() + checked_axis("expand_dims", axis, x.rank() + 1), 1);
  return reshape_view(x, shape);
}

Tensor squeeze(const Operand& x, const AxesOption& options) {
  const CallSite at(x.where);
  const Sizes shape = sizes_of(x);
  const std::vector<bool> chosen = chosen_axes("squeeze", options.axis, x.rank());
  Sizes kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (chosen[axis] && options.axis.list) {
      require(shape[axis], Relation::equal, 1,
              [&] { return fmt::format("squeeze needs axis {} to have size 1, but got {}", axis, describe(x)); });
    } else if (!chosen[axis] || decide(shape[axis], Relation::equal, 1) != true) {
      kept.push_back(shape[axis]);
    }
  }
  return reshape_view(x, kept);
}

Tensor broadcast_to(const Operand& x, const Shape& shape) {
  const CallSite at(x.where);
  return broadcast_view("broadcast_to", x, to_sizes(Tensors(shape.begin(), shape.end())));
}

Tensors broadcast_arrays(const Tensors& tensors, Location where) {
  const CallSite at(where);
  const Sizes shape = broadcast_sizes("broadcast_arrays", tensors);
  Tensors all;
  for (const Tensor& x : tensors) all.push_back(broadcast_view("broadcast_arrays", x, shape));
  return all;
}

Tensor flip(const Operand& x, const AxesOption& options) {
  const CallSite at(x.where);
  const Sizes shape = sizes_of(x);
  const std::vector<bool> chosen = chosen_axes("flip", options.axis, x.rank());
  Tensor y = x;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (chosen[axis]) y = slice_view(y, axis, shape[axis] - 1, shape[axis], -1);
  return y;
}

Tensors unstack(const Operand& x, AxisOption options) {
  const CallSite at(x.where);
  const int axis = checked_axis("unstack", options.axis, x.rank());
  Tensors parts(static_size(x, axis));
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = squeeze(slice_view(x, axis, static_cast<int64_t>(i), 1), {axis});
  return parts;
}

Tensors split(const Operand& x, int parts, AxisOption options) {
  const CallSite at(x.where);
  const int axis = checked_axis("split", options.axis, x.rank());
  if (parts < 1) fail("split needs at least one part, but got {}", parts);
  const Size length = sizes_of(x)[axis], each = floor_div(length, parts);
  require(each * parts, Relation::equal, length,
          [&] { return fmt::format("split cannot cut axis {} of {} into {} equal parts", axis, describe(x), parts); });
  Tensors all;
  for (int i = 0; i < parts; ++i) all.push_back(slice_view(x, axis, each * i, each));
  return all;
}

Tensor tile(const Operand& x, const Shape& repetitions) {
  const CallSite at(x.where);
  Sizes own = sizes_of(x), times = to_sizes(Tensors(repetitions.begin(), repetitions.end()));
  const size_t rank = std::max(own.size(), times.size());
  own.insert(own.begin(), rank - own.size(), 1);
  times.insert(times.begin(), rank - times.size(), 1);
  // [n] is reshaped to [1, n], broadcast to [times, n], and reshaped to [times * n].
  Sizes spaced, spread, tiled;
  for (size_t axis = 0; axis < rank; ++axis) {
    spaced.insert(spaced.end(), {1, own[axis]});
    spread.insert(spread.end(), {times[axis], own[axis]});
    tiled.push_back(times[axis] * own[axis]);
  }
  return reshape_view(broadcast_view("tile", reshape_view(x, spaced), spread), tiled);
}

Tensor repeat(const Operand& x, const Dim& times, AxisOption options) {
  const CallSite at(x.where);
  const int axis = checked_axis("repeat", options.axis, x.rank());
  Sizes spread = sizes_of(x);
  spread.insert(spread.begin() + axis + 1, to_size(times));
  return merge_dim(broadcast_view("repeat", expand_dims(x, axis + 1), spread), axis + 1);
}

Tensor merge_dim(const Operand& x, int axis, const Dim& size) {
  const CallSite at(x.where);
  axis = checked_axis("merge_dim", axis, x.rank());
  if (axis == 0) fail("merge_dim joins an axis with the one before it, but got axis 0");
  Sizes shape = sizes_of(x);
  shape[axis - 1] = shape[axis - 1] * shape[axis];
  shape.erase(shape.begin() + axis);
  Tensor merged = reshape_view(x, shape);
  if (!size.defined()) return merged;
  const Size kept = to_size(size);
  require(kept, Relation::at_most, shape[axis - 1], [&] {
    return fmt::format("merge_dim cannot crop {} to the size {}", describe(merged), describe(Sizes{kept}));
  });
  return slice_view(merged, axis - 1, 0, kept);
}

int64_t static_size(const Operand& x, int axis) { return static_value({x.size(axis, x.where), x.where}); }

int64_t static_value(const Operand& size) {
  const CallSite at(size.where);
  const auto known = known_integer(size);
  const auto value = known ? example_of(*known) : std::nullopt;
  if (!is_integer(size.dtype()) || size.rank() > 0)
    fail("a static size must be an integer, but got {}", describe(size));
  if (!value) fail("a static size is needed here, but this one depends on data");
  decide(known.value_or(0), Relation::equal, *value);  // Leaves the guard that ties the trace to this value.
  return *value;
}

}  // namespace tfc
