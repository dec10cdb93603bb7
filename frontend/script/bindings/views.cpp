#include "tfc/views.h"
#include "frontend/script/bindings/groups.h"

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

template <Tensor (*F)(const Tensors&, AxisOption, Location)>
Value joined(Args a) {
  return F(a[0].tensors(), {a[1].small_integer()}, CallSite::current());
}

const Binding views_functions[] = {
    {"reshape(x, shape)", "The same elements in another shape. One size may be -1.",
     [](Args a) -> Value { return reshape(a[0].tensor(), a[1].shape()); }},
    {"flatten(x)", "The elements as a vector.", unary<tfc::flatten>},
    {"transpose(x, axes=None)", "The axes in this order, or reversed.",
     [](Args a) -> Value { return transpose(a[0].tensor(), a[1].axes()); }},
    {"swapaxes(x, a, b)", "Exchanges two axes.",
     [](Args a) -> Value { return swapaxes(a[0].tensor(), a[1].small_integer(), a[2].small_integer()); }},
    {"moveaxis(x, source, destination)", "Moves one axis.",
     [](Args a) -> Value { return moveaxis(a[0].tensor(), a[1].small_integer(), a[2].small_integer()); }},
    {"expand_dims(x, axis=0)", "Adds an axis of size 1.",
     [](Args a) -> Value { return expand_dims(a[0].tensor(), a[1].small_integer()); }},
    {"squeeze(x, axis=None)", "Drops these axes, or all, of size 1.",
     [](Args a) -> Value { return squeeze(a[0].tensor(), {a[1].axes()}); }},
    {"broadcast_to(x, shape)", "Repeats x to fill a shape.",
     [](Args a) -> Value { return broadcast_to(a[0].tensor(), a[1].shape()); }},
    {"broadcast_arrays(*tensors)", "The tensors, broadcast against each other.",
     [](Args a) -> Value { return broadcast_arrays(a[0].tensors()); }},
    {"flip(x, axis=None)", "Reverses these axes, or all.",
     [](Args a) -> Value { return flip(a[0].tensor(), {a[1].axes()}); }},
    {"roll(x, shift, axis=None)", "Shifts the elements round along an axis, or through the flattened tensor.",
     [](Args a) -> Value { return roll(a[0].tensor(), a[1].tensor(), {a[2].optional_integer()}); }},
    {"pad(x, widths, mode=\"constant\", value=0)",
     "Adds elements before and after each axis. Other modes: edge, wrap, reflect, symmetric.",
     [](Args a) -> Value { return pad(a[0].tensor(), widths_of(a[1]), {a[2].text(), a[3].tensor()}); }},
    {"concat(parts, axis=0)", "Joins tensors along an axis.", joined<concat>},
    {"concatenate(parts, axis=0)", "The same as concat.", joined<concat>},
    {"stack(parts, axis=0)", "Joins tensors along a new axis.", joined<stack>},
    {"unstack(x, axis=0)", "The slices along an axis.",
     [](Args a) -> Value { return unstack(a[0].tensor(), {a[1].small_integer()}); }},
    {"split(x, parts, axis=0)", "Cuts an axis into equal parts.",
     [](Args a) -> Value { return split(a[0].tensor(), a[1].small_integer(), {a[2].small_integer()}); }},
    {"tile(x, repetitions)", "Repeats the whole of x along each axis.",
     [](Args a) -> Value { return tile(a[0].tensor(), a[1].shape()); }},
    {"repeat(x, times, axis=0)", "Repeats each slice along an axis.",
     [](Args a) -> Value { return repeat(a[0].tensor(), a[1].tensor(), {a[2].small_integer()}); }},
    {"diff(x, *, axis=-1)", "The differences of neighbours.",
     [](Args a) -> Value { return diff(a[0].tensor(), {a[1].small_integer()}); }},
    {"tril(x, k=0)", "Zeros above diagonal k of the last two axes.",
     [](Args a) -> Value { return tril(a[0].tensor(), a[1].tensor()); }},
    {"triu(x, k=0)", "Zeros below diagonal k of the last two axes.",
     [](Args a) -> Value { return triu(a[0].tensor(), a[1].tensor()); }},
    {"split_dim(x, size, axis=0)", "Turns an axis into [ceil(n / size), size], and pads its end with 0.",
     [](Args a) -> Value { return split_dim(a[0].tensor(), a[1].tensor(), a[2].small_integer()); }},
    {"merge_dim(x, axis=1, size=None)", "Joins an axis with the one before it, and crops the result to size.",
     [](Args a) -> Value { return merge_dim(a[0].tensor(), a[1].small_integer(), a[2].optional_tensor()); }},
    {"static_size(x, axis)", "A size as a host integer. Inside jit, another size traces the function again.",
     [](Args a) -> Value { return static_size(a[0].tensor(), a[1].small_integer()); }},
    {"static_value(size)", "The same for an integer argument, or any expression of sizes.",
     [](Args a) -> Value { return a[0].integer(); }},
};

}  // namespace

void add_views(Library& library) { library.add("views", views_functions); }

}  // namespace tfc::script
