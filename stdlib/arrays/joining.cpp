// Functions that bring their operands to one rank, and join them.

#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

/// `concat`, with errors that name the function that the user called.
Tensor join_along(const char* function, const Tensors& parts, int axis) {
  for (const Tensor& part : parts) {
    const auto message = [&] {
      return fmt::format("{} needs shapes that differ only on axis {}, but got {} and {}", function, axis,
                         describe(parts[0]), describe(part));
    };
    if (part.rank() != parts[0].rank()) throw Error(message());
    for (int other = 0; other < part.rank(); ++other)
      if (other != axis) check_equal_sizes(part.size(other), parts[0].size(other), message);
  }
  return concat(parts, {axis});
}

/// Joins the parts as `shaped` gives them. If those are vectors, that is along their only axis.
Tensor join_shaped(const char* function, const Tensors& parts, int axis, Location where,
                   Tensor (*shaped)(const Tensor&)) {
  return fused(Key(function, axis), where, parts, [&](const Tensors& in) {
    require(!in.empty(), "{} needs at least one tensor", function);
    // Plain numbers take the dtype of the tensors, which they could not once they have an axis.
    const DType dtype = result_type(in);
    Tensors ready;
    for (const Tensor& part : in) ready.push_back(shaped(part.astype(dtype)));
    return join_along(function, ready, ready[0].rank() == 1 ? 0 : axis);
  });
}

/// What `diff` puts before or after x.
Tensor as_border(const Tensor& border, const Tensor& x, int axis) {
  if (border.rank() > 0) return border;
  Shape shape = x.shape();
  shape[axis] = 1;
  return full(shape, border, result_type({x, border}));
}

}  // namespace

Tensor concat_flattened(const Tensors& parts, Location where) {
  return join_shaped("concat", parts, 0, where, [](const Tensor& part) { return flatten(part); });
}

Tensor vstack(const Tensors& parts, Location where) {
  return join_shaped("vstack", parts, 0, where,
                     [](const Tensor& part) { return part.rank() < 2 ? expand_dims(flatten(part), 0) : part; });
}

Tensor hstack(const Tensors& parts, Location where) {
  return join_shaped("hstack", parts, 1, where, [](const Tensor& part) { return leading(part, 1); });
}

Tensor column_stack(const Tensors& parts, Location where) {
  return join_shaped("column_stack", parts, 1, where, [](const Tensor& part) { return leading(part, 2); });
}

Tensor differences(const Operand& x, const DifferencesOptions& options) {
  const Key key("differences", options.axis, options.n);
  return fused(key, x.where, {x, options.prepend, options.append}, [&](const Tensors& in) {
    const int axis = checked_axis("diff", in[0], options.axis);
    require(options.n >= 0, "diff needs an order n that is not negative, but got {}", options.n);
    Tensors parts;
    if (in[1].defined()) parts.push_back(as_border(in[1], in[0], axis));
    parts.push_back(in[0]);
    if (in[2].defined()) parts.push_back(as_border(in[2], in[0], axis));

    Tensor result = parts.size() == 1 ? in[0] : join_along("diff", parts, axis);
    for (int order = 0; order < options.n; ++order) result = diff(result, {axis});
    return result;
  });
}

}  // namespace tfc
