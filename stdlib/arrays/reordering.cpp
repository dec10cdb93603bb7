// Rearrangements of one tensor's axes and entries.

#include <algorithm>

#include "stdlib/arrays/axes.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/sizes.h"
#include "tfc/statistics.h"

namespace tfc {

using namespace lib;

Tensor ravel(const Operand& x) { return flatten(x); }

Tensor permute_dims(const Operand& x, const std::vector<int>& order) {
  const CallSite at(x.where);
  require(std::ssize(order) == x.rank(), "permute_dims needs all {} axes of {}, but got {}", x.rank(), describe(x),
          order.size());
  return transpose(x, checked_axes("permute_dims", x, order));
}

Tensor matrix_transpose(const Operand& x) {
  const CallSite at(x.where);
  require(x.rank() >= 2, "matrix_transpose needs at least two axes, but got {}", describe(x));
  return swapaxes(x, -2, -1);
}

Tensor move_axes(const Operand& x, const std::vector<int>& from, const std::vector<int>& to) {
  const CallSite at(x.where);
  require(from.size() == to.size(), "moveaxis needs a destination for each of {} axes, but got {}", from.size(),
          to.size());
  const std::vector<int> sources = checked_axes("moveaxis", x, from);
  const std::vector<int> destinations = checked_axes("moveaxis", x, to);
  std::vector<int> order(x.rank());
  for (size_t k = 0; k < sources.size(); ++k) order[destinations[k]] = sources[k];

  const std::vector<int> unmoved = other_axes(x, sources);
  const std::vector<int> free_places = other_axes(x, destinations);
  for (size_t k = 0; k < unmoved.size(); ++k) order[free_places[k]] = unmoved[k];
  return transpose(x, order);
}

Tensor roll_axes(const Operand& x, const std::vector<Dim>& shifts, const AxesOption& options) {
  return fused(Key("roll_axes", options.axis), x.where, with_sizes({x}, shifts), [&](const Tensors& in) {
    Shape amounts = sizes_after(in, 1);
    Tensor rolled = in[0];
    if (!options.axis.list) {
      for (const Dim& amount : amounts) rolled = roll(rolled, amount);
      return rolled;
    }
    std::vector<int> axes = *options.axis.list;
    if (amounts.size() == 1) amounts = Shape(axes.size(), amounts[0]);
    if (axes.size() == 1) axes = std::vector<int>(amounts.size(), axes[0]);
    require(amounts.size() == axes.size(), "roll needs one shift, or one for each of {} axes, but got {}", axes.size(),
            amounts.size());
    for (size_t k = 0; k < axes.size(); ++k) rolled = roll(rolled, amounts[k], {.axis = axes[k]});
    return rolled;
  });
}

Tensor repeat_each(const Operand& x, const Tensor& counts, AxisOption options) {
  return fused(Key("repeat_each", options.axis), x.where, {x, counts}, [&](const Tensors& in) {
    const int axis = checked_axis("repeat", in[0], options.axis);
    require(is_integer(in[1].dtype()) && in[1].rank() <= 1, "repeat needs a vector of integer counts, but got {}",
            describe(in[1]));
    const Dim length = in[0].size(axis);
    const Tensor given = flatten(in[1].astype(i64));
    if (example_size(given, 0) != 1) {
      check_equal_sizes(given.size(0), length, [&] {
        return fmt::format("repeat needs a count for each entry along axis {} of {}, but got {}", axis, describe(in[0]),
                           describe(in[1]));
      });
    }
    check(given >= 0, "repeat needs counts that are not negative, but got {}", {given});

    // A GPU reports a failed check later, so the offsets must ascend whatever the counts are.
    const Tensor times = broadcast_to(maximum(given, 0), {length});
    const Tensor offsets = cumulative_sum(times, {.include_initial = true});
    const Tensor sources = segment_ids(offsets, as_size(offsets[length]));
    return take(in[0], sources, {.axis = axis, .mode = "drop"});
  });
}

Tensors meshgrid(const Tensors& vectors, const MeshgridOptions& options, Location where) {
  const CallSite at(where);
  require(options.indexing == "xy" || options.indexing == "ij", "meshgrid's indexing must be xy or ij, but got \"{}\"",
          options.indexing);
  const bool swaps_first_two = options.indexing == "xy" && vectors.size() >= 2;
  Tensors lines;
  for (size_t k = 0; k < vectors.size(); ++k) {
    require(vectors[k].rank() <= 1, "meshgrid needs vectors, but got {}", describe(vectors[k]));
    const size_t axis = swaps_first_two && k < 2 ? 1 - k : k;
    Shape shape(vectors.size(), 1);
    shape[axis] = vectors[k].numel();
    lines.push_back(reshape(vectors[k], shape));
  }
  return broadcast_arrays(lines);
}

}  // namespace tfc
