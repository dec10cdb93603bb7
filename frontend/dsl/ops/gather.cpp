#include "frontend/dsl/ops/gather.h"

#include <map>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace detail {
namespace {

struct Positions {
  Sizes shape;
  Value mask;
  Values indices;
};

/// Checks the indices and the mask, and broadcasts those that are not scalars to one shape.
Positions line_up(const Tensor& x, const Tensors& indices, const Tensor& mask) {
  if (indices.empty() || static_cast<int>(indices.size()) > x.rank())
    fail("{} takes 1 to {} indices, but got {}", tfc::describe(x), x.rank(), indices.size());
  if (mask.defined() && mask.dtype() != bool_) fail("a mask must be of bools, but got {}", tfc::describe(mask));
  Tensors all{mask.defined() ? mask : Tensor(true)};
  for (const Tensor& index : indices) all.push_back(as_index(index));
  Sizes shape = broadcast_sizes("indexing", all);
  Values values;
  for (const Tensor& part : all)
    values.push_back(value_of(part.rank() == 0 ? part : broadcast_view("indexing", part, shape)));
  return {std::move(shape), values[0], ir::tail(values, 1)};
}

/// Applies `mode` to the indices of x's leading axes.
BoundsCheck apply_mode(const std::string& mode, const Tensor& x, Tensors& indices) {
  if (mode == "drop") return {ir::Bounds::drop};
  if (mode == "error") return checked_bounds();
  if (mode != "clamp" && mode != "wrap") fail("the mode must be error, clamp, wrap or drop, but got \"{}\"", mode);
  for (int axis = 0; axis < std::min(static_cast<int>(indices.size()), x.rank()); ++axis) {
    const Tensor index = as_index(indices[axis]);
    indices[axis] = mode == "wrap" ? index % x.size(axis) : maximum(minimum(index, x.size(axis) - 1), 0);
  }
  // These modes still fail on an empty axis.
  return checked_bounds();
}

}  // namespace

Tensor as_index(const Tensor& index) {
  if (!is_integer(index.dtype())) fail("an index must be an integer, but got {}", tfc::describe(index));
  return converted(index.dtype() == u64 ? minimum(index, INT64_MAX) : index, {i64, index.is_weak()});
}

Tensors unravel(Tensor position, const Shape& shape) {
  Tensors index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = axis == 0 ? position : position % shape[axis];
    position = floor_divide(position, shape[axis]);
  }
  return index;
}

BoundsCheck checked_bounds() {
  const Scopes::ThreadBody* kernel = Trace::current()->scopes().kernel();
  if (kernel && kernel->unchecked) return {ir::Bounds::trusted};
  return {ir::Bounds::error, builder().new_check("index {} is out of range for size {}")};
}

Tensor gather(const Tensor& x, const Tensors& indices, const Tensor& mask, BoundsCheck bounds) {
  const Positions at = line_up(x, indices, mask);
  return wrap(builder().gather(value_of(x), at.indices, at.mask, bounds.bounds, bounds.check));
}

Tensor scatter_values(const Tensor& x, const Tensors& indices, const Tensor& mask, const Tensor& values, ir::Atomic how,
                      bool unique, BoundsCheck bounds) {
  const Positions at = line_up(x, indices, mask);
  const Tensor updates = broadcast_view("scatter", stored_as("scatter", values, x.dtype()),
                                        ir::joined(at.shape, ir::tail(sizes_of(x), indices.size())));
  if (x.dtype() == bool_ && how != ir::Atomic::exchange)
    how = how == ir::Atomic::min ? ir::Atomic::bit_and : ir::Atomic::bit_or;
  return wrap(builder().scatter(value_of(x), value_of(updates), at.indices, at.mask, how, unique || at.shape.empty(),
                                bounds.bounds, bounds.check));
}

}  // namespace detail

using namespace detail;

Tensor take(const Operand& x, const Tensor& index, const TakeOptions& options) {
  return fused({"take", options.axis, options.mode}, x.where, {x, index}, [&](const Tensors& in) {
    const int axis = checked_axis("take", options.axis, in[0].rank());
    const Tensor front = moveaxis(in[0], axis, 0);
    Tensors indices{in[1]};
    const BoundsCheck bounds = apply_mode(options.mode, front, indices);
    Tensor taken = gather(front, indices, {}, bounds);
    for (int moved = 0; moved < axis; ++moved) taken = moveaxis(taken, in[1].rank() + moved, moved);
    return taken;
  });
}

Tensor take_along_axis(const Operand& x, const Tensor& index, const TakeOptions& options) {
  return fused({"take_along_axis", options.axis, options.mode}, x.where, {x, index}, [&](const Tensors& in) {
    const int rank = in[0].rank(), axis = checked_axis("take_along_axis", options.axis, rank);
    if (in[1].rank() != rank) fail("take_along_axis needs equal ranks, but got {}", describe(in));
    const Tensor front = moveaxis(in[0], axis, 0);
    Tensors indices{in[1]};
    const BoundsCheck bounds = apply_mode(options.mode, front, indices);
    for (int other = 0; other < rank; ++other) {
      Sizes along(rank, 1);
      along[other] = sizes_of(in[0])[other];
      if (other != axis) indices.push_back(wrap(builder().iota(along, other)));
    }
    return gather(front, indices, {}, bounds);
  });
}

Tensor masked_gather(const Operand& x, const Tensor& index, const Tensor& mask, const Scalar& fill) {
  return masked_gather(x, Tensors{index}, mask, fill);
}

Tensor masked_gather(const Operand& x, const Tensors& index, const Tensor& mask, const Scalar& fill) {
  return fused("masked_gather", x.where, ir::joined<Tensor>({x, mask, fill}, index), [&](const Tensors& in) {
    const Tensor taken = gather(in[0], ir::tail(in, 3), in[1], checked_bounds());
    const Tensor spread = reshape_view(in[1], ir::joined(sizes_of(in[1]), Sizes(in[0].rank() - index.size(), 1)));
    const Tensor typed = stored_as("masked_gather", in[2], taken.dtype());
    // The gather already gives zeros where the mask is false.
    const bool fills_with_zeros = builder().graph().constant(value_of(typed)) == Bits{0};
    return fills_with_zeros ? taken : where(spread, taken, typed);
  });
}

Tensor scatter(const Operand& x, const Tensor& index, const Tensor& values, const ScatterOptions& options) {
  return scatter(x, Tensors{index}, values, options);
}

Tensor scatter(const Operand& x, const Tensors& index, const Tensor& values, const ScatterOptions& options) {
  const Key key("scatter", options.op, options.mode, options.unique);
  return fused(key, x.where, ir::joined<Tensor>({x, values, options.mask}, index), [&](const Tensors& in) {
    static const std::map<std::string, ir::Atomic> ops = {
        {"set", ir::Atomic::exchange}, {"add", ir::Atomic::add}, {"min", ir::Atomic::min}, {"max", ir::Atomic::max}};
    if (!ops.contains(options.op)) fail("scatter's op must be set, add, min or max, but got \"{}\"", options.op);
    Tensors indices = ir::tail(in, 3);
    const BoundsCheck bounds = apply_mode(options.mode, in[0], indices);
    return scatter_values(in[0], indices, in[2], in[1], ops.at(options.op), options.unique, bounds);
  });
}

}  // namespace tfc
