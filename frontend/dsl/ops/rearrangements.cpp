// Rearrangements that bring in other values or wrap around, and so need a kernel outside a trace.

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

/// Where each entry of a padded axis comes from.
Tensor source_positions(const std::string& mode, const Tensor& position, const Dim& length) {
  if (mode == "edge") return clip(position, 0, length - 1);
  if (mode == "wrap") return position % length;
  // "reflect" continues abc as abcb abcb, and "symmetric" as abccba abccba.
  const Tensor period = mode == "reflect" ? 2 * length - 2 : 2 * length;
  const Tensor phase = position % period;
  return where(phase < length, phase, period - phase - (mode == "reflect" ? 0 : 1));
}

Tensor pad_axis(const Tensor& x, int axis, const Size& before, const Size& after, const std::string& mode,
                const Tensor& fill) {
  const Size length = sizes_of(x)[axis], total = before + length + after;
  if (before == 0 && after == 0) return x;
  if (mode == "constant") return wrap(builder().pad(value_of(x), value_of(fill), axis, before, total));
  require(min(total, 1), Relation::at_most, length, [&] {
    return fmt::format("pad cannot extend the empty axis {} of {} in mode \"{}\"", axis, describe(x), mode);
  });
  return take(x, source_positions(mode, arange(to_dim(total)) - to_dim(before), to_dim(length)), {axis, "drop"});
}

Tensor triangle(const char* name, const Operand& x, const Dim& k, bool lower) {
  return fused(name, x.where, {x, k}, [&](const Tensors& in) {
    if (in[0].rank() < 2) fail("{} needs at least two axes, but got {}", name, describe(in[0]));
    const auto [row, column] = indices(in[0].size(-2), in[0].size(-1));
    return where(lower ? column <= row + in[1] : column >= row + in[1], in[0], false);
  });
}

}  // namespace

Tensor roll(const Operand& x, const Dim& shift, const RollOptions& options) {
  return fused({"roll", options.axis}, x.where, {x, shift}, [&](const Tensors& in) {
    const Tensor y = options.axis ? in[0] : flatten(in[0]);
    const int axis = checked_axis("roll", options.axis.value_or(0), y.rank());
    const Size by = mod(to_integer(in[1], "a shift"), sizes_of(y)[axis]);
    const Value rolled = builder().add({Op::roll, builder().type(value_of(y)), {value_of(y)}, {axis}, {by}});
    return options.axis ? wrap(rolled) : reshape_view(wrap(rolled), sizes_of(in[0]));
  });
}

Tensor pad(const Operand& x, const std::vector<std::pair<Dim, Dim>>& widths, const PadOptions& options) {
  Tensors operands{x, options.value};
  for (const auto& [before, after] : widths) operands.insert(operands.end(), {before, after});
  return fused({"pad", options.mode}, x.where, operands, [&](const Tensors& in) {
    const std::string& mode = options.mode;
    if (mode != "constant" && mode != "edge" && mode != "wrap" && mode != "reflect" && mode != "symmetric")
      fail("pad's mode must be constant, edge, wrap, reflect or symmetric, but got \"{}\"", mode);
    if (widths.size() != 1 && static_cast<int>(widths.size()) != in[0].rank())
      fail("pad needs one pair of widths, or one for each axis of {}, but got {}", describe(in[0]), widths.size());
    if (in[1].rank() != 0) fail("pad needs a scalar to fill with, but got {}", describe(in[1]));
    Tensor y = settled(in[0]);
    const Tensor fill = stored_as("pad", in[1], y.dtype());
    for (int axis = 0; axis < y.rank(); ++axis) {
      // The widths follow x and the fill.
      const size_t first = widths.size() == 1 ? 2 : 2 + 2 * axis;
      y = pad_axis(y, axis, to_size(in[first]), to_size(in[first + 1]), mode, fill);
    }
    return y;
  });
}

Tensor concat(const Tensors& parts, AxisOption options, Location where) {
  return fused({"concat", options.axis}, where, parts, [&](const Tensors& in) {
    if (in.empty()) fail("concat needs at least one tensor");
    const int axis = checked_axis("concat", options.axis, in[0].rank());
    const DType dtype = settled(promoted("concat", in));
    Values values;
    for (const Tensor& x : in) {
      Sizes shape = sizes_of(x);
      if (x.rank() == in[0].rank()) shape[axis] = sizes_of(in[0])[axis];
      require_shape(shape, sizes_of(in[0]), [&] {
        return fmt::format("concat needs shapes that differ only on axis {}, but got {}", axis, describe({in[0], x}));
      });
      values.push_back(value_of(converted(x, {dtype})));
    }
    return wrap(builder().concat(values, axis));
  });
}

Tensor concat_staged(const Tensors& parts, AxisOption options, Location where) {
  return fused({"concat_staged", options.axis}, where, parts, [&](const Tensors& in) {
    if (in.size() < 2) fail("concat_staged needs at least two tensors");
    const int axis = checked_axis("concat_staged", options.axis, in[0].rank());
    const DType dtype = settled(promoted("concat_staged", in));
    Sizes shape = sizes_of(in[0]);
    shape[axis] = static_size(in[0], axis);
    Values values;
    for (const Tensor& x : in) {
      require_shape(sizes_of(x), sizes_of(in[0]),
                    [&] { return fmt::format("concat_staged needs equal shapes, but got {}", describe({in[0], x})); });
      values.push_back(builder().reshape(value_of(converted(x, {dtype})), shape));
    }
    shape[axis] = shape[axis] * std::ssize(in);
    return wrap(builder().add({.op = ir::Op::concat, .type = {dtype, shape}, .args = values, .ints = {axis, 1}}));
  });
}

Tensor stack(const Tensors& parts, AxisOption options, Location where) {
  return fused({"stack", options.axis}, where, parts, [&](const Tensors& in) {
    if (in.empty()) fail("stack needs at least one tensor");
    const DType dtype = settled(promoted("stack", in));
    const int axis = checked_axis("stack", options.axis, in[0].rank() + 1);
    Tensors slices;
    for (const Tensor& x : in) {
      require_shape(sizes_of(x), sizes_of(in[0]),
                    [&] { return fmt::format("stack needs equal shapes, but got {}", describe({in[0], x})); });
      slices.push_back(expand_dims(converted(x, {dtype}), axis));
    }
    return concat(slices, {axis});
  });
}

Tensor diff(const Operand& x, AxisOption options) {
  return fused({"diff", options.axis}, x.where, {x}, [&](const Tensors& in) {
    const int axis = checked_axis("diff", options.axis, in[0].rank());
    const Size count = max(sizes_of(in[0])[axis] - 1, 0);
    const Tensor later = slice_view(in[0], axis, 1, count), earlier = slice_view(in[0], axis, 0, count);
    return in[0].dtype() == bool_ ? later != earlier : later - earlier;
  });
}

Tensor tril(const Operand& x, const Dim& k) { return triangle("tril", x, k, true); }
Tensor triu(const Operand& x, const Dim& k) { return triangle("triu", x, k, false); }

Tensor split_dim(const Operand& x, const Dim& size, int axis) {
  return fused({"split_dim", axis}, x.where, {x, size}, [&](const Tensors& in) {
    const int at = checked_axis("split_dim", axis, in[0].rank());
    const Size each = to_size(in[1]);
    require(1, Relation::at_most, each, [] { return "split_dim needs a size of at least 1"; });
    Sizes shape = sizes_of(in[0]);
    const Size parts = ceil_div(shape[at], each);
    const Value padded = builder().pad(value_of(in[0]), builder().constant(in[0].dtype(), 0), at, 0, parts * each);
    shape[at] = each;
    shape.insert(shape.begin() + at, parts);
    return reshape_view(wrap(padded), shape);
  });
}

}  // namespace tfc
