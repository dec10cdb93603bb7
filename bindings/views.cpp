#include "tfc/views.h"
#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "tfc/arranging.h"

namespace tfc::script {
namespace {

/// `2`, `(1, 2)`, or a pair for each axis.
std::vector<std::pair<Dim, Dim>> widths_of(const Value& given) {
  const bool per_axis = given.is_sequence() && given.truth() && given.items()[0].is_sequence();
  std::vector<std::pair<Dim, Dim>> widths;
  for (const Value& entry : per_axis ? given.items() : Values{given}) {
    const Shape pair = entry.shape();
    if (pair.empty() || pair.size() > 2) given.mismatch("a width, a pair of them, or a pair for each axis");
    widths.emplace_back(pair.front(), pair.back());
  }
  return widths;
}

Tensor call_concat_staged(const Tensors& parts, int axis) { return concat_staged(parts, {axis}); }

Tensor call_concat(const Tensors& parts, std::optional<int> axis) {
  return axis ? concat(parts, {*axis}) : concat_flattened(parts);
}

template <Tensor (*F)(const Tensors&, Location)>
Tensor stacked(const Tensors& parts) {
  return F(parts, CallSite::current());
}

Tensor call_roll(const Tensor& x, const Value& shift, const Value& axis) {
  if (shift.is_sequence() || axis.is_sequence()) return roll_axes(x, shift.shape(), {axis.axes()});
  return roll(x, shift.tensor(), {axis.optional_integer()});
}

Tensor call_repeat(const Tensor& x, const Tensor& times, std::optional<int> axis) {
  const Tensor source = axis ? x : ravel(x);
  const AxisOption along{axis.value_or(0)};
  return times.rank() == 0 ? repeat(source, times, along) : repeat_each(source, times, along);
}

Value jagged_expand_dims(const Builtin&, Values a) {
  return jagged_value(expand_dims(jagged_of(a[0]), a[1].small_integer()));
}

const Binding views_functions[] = {
    {"reshape(x, shape)", "The same elements in another shape. One size may be -1.",
     [](const Tensor& x, const Shape& shape) { return reshape(x, shape); }},
    {"flatten(x)", "The elements as a vector.", unary<tfc::flatten>},
    {"ravel(x)", "The same as flatten.", unary<ravel>},
    {"transpose(x, axes=None)", "The axes in this order, or reversed.",
     [](const Tensor& x, const Axes& axes) { return transpose(x, axes); }},
    {"permute_dims(x, axes)", "The axes in this order.",
     [](const Tensor& x, const std::vector<int>& axes) { return permute_dims(x, axes); }},
    {"matrix_transpose(x)", "Exchanges the last two axes.", unary<matrix_transpose>},
    {"swapaxes(x, a, b)", "Exchanges two axes.", [](const Tensor& x, int a, int b) { return swapaxes(x, a, b); }},
    {"moveaxis(x, source, destination)", "Moves one axis, or several.",
     [](const Tensor& x, const std::vector<int>& source, const std::vector<int>& destination) {
       return move_axes(x, source, destination);
     }},
    {"expand_dims(x, axis=0)", "Adds an axis of size 1.",
     [](const Tensor& x, int axis) { return expand_dims(x, axis); }, jagged_expand_dims},
    {"squeeze(x, axis=None)", "Drops these axes, or all, of size 1.",
     [](const Tensor& x, const Axes& axis) { return squeeze(x, {axis}); }},
    {"broadcast_to(x, shape)", "Repeats x to fill a shape.",
     [](const Tensor& x, const Shape& shape) { return broadcast_to(x, shape); }},
    {"broadcast_arrays(*tensors: TensorLike)", "The tensors, broadcast against each other.",
     [](const Tensors& tensors) { return broadcast_arrays(tensors); }},
    {"flip(x, axis=None)", "Reverses these axes, or all.",
     [](const Tensor& x, const Axes& axis) { return flip(x, {axis}); }},
    {"roll(x, shift: Integers, axis: Integers | None=None)",
     "Shifts the elements round along these axes, or through the flattened tensor.", call_roll},
    {"pad(x, widths, mode=\"constant\", value=0)",
     "Adds elements before and after each axis. Other modes: edge, wrap, reflect, symmetric.",
     [](const Tensor& x, const Value& widths, const std::string& mode, const Tensor& value) {
       return pad(x, widths_of(widths), {mode, value});
     }},
    {"concat(parts, axis=0)", "Joins tensors along an axis, or with None their elements.", call_concat},
    {"concat_staged(parts, axis=0)", "concat of equal shapes, whose rows stay in group memory for the next such stage.",
     call_concat_staged},
    {"concatenate(parts, axis=0)", "The same as concat.", call_concat},
    {"stack(parts, axis=0)", "Joins tensors along a new axis.",
     [](const Tensors& parts, int axis) { return stack(parts, {axis}); }},
    {"vstack(parts)", "Joins tensors along axis 0, with vectors as rows.", stacked<vstack>},
    {"hstack(parts)", "Joins tensors along axis 1, or vectors end to end.", stacked<hstack>},
    {"column_stack(parts)", "Joins tensors along axis 1, with vectors as columns.", stacked<column_stack>},
    {"unstack(x, axis=0)", "The slices along an axis.", [](const Tensor& x, int axis) { return unstack(x, {axis}); }},
    {"split(x, parts, axis=0)", "Cuts an axis into equal parts.",
     [](const Tensor& x, int parts, int axis) { return split(x, parts, {axis}); }},
    {"tile(x, repetitions)", "Repeats the whole of x along each axis.",
     [](const Tensor& x, const Shape& repetitions) { return tile(x, repetitions); }},
    {"repeat(x, times, axis=0)",
     "Repeats each slice along an axis, or with None each element. times is one count, or one for each.", call_repeat},
    {"diff(x, n=1, axis=-1, prepend=None, append=None)", "The differences of neighbours, n times over.",
     [](const Tensor& x, int n, int axis, const OptionalTensor& prepend, const OptionalTensor& append) {
       return differences(x, {axis, n, prepend, append});
     },
     along_later_axes},
    {"tril(x, k=0)", "Zeros above diagonal k of the last two axes.",
     [](const Tensor& x, const Tensor& k) { return tril(x, k); }},
    {"triu(x, k=0)", "Zeros below diagonal k of the last two axes.",
     [](const Tensor& x, const Tensor& k) { return triu(x, k); }},
    {"split_dim(x, size, axis=0)", "Turns an axis into [ceil(n / size), size], and pads its end with 0.",
     [](const Tensor& x, const Tensor& size, int axis) { return split_dim(x, size, axis); }},
    {"merge_dim(x, axis=1, size=None)", "Joins an axis with the one before it, and crops the result to size.",
     [](const Tensor& x, int axis, const OptionalTensor& size) { return merge_dim(x, axis, size); }},
    {"static_size(x, axis)", "A size as a host integer. Inside jit, another size traces the function again.",
     [](const Tensor& x, int axis) { return static_size(x, axis); }},
    {"static_value(size)", "The same for an integer argument, or any expression of sizes.",
     [](int64_t size) { return size; }},
};

}  // namespace

void add_views(Library& library) { library.add("views", views_functions); }

}  // namespace tfc::script
