#include "tfc/creation.h"
#include "frontend/script/bindings/groups.h"
#include "frontend/script/tensor_value.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Shape&, DType, Location)>
Value of_shape(Args a) {
  return F(a[0].shape(), a[1].dtype(), CallSite::current());
}

template <Tensor (*F)(const Operand&, std::optional<DType>)>
Value like(Args a) {
  return F(a[0].tensor(), a[1].optional_dtype());
}

Value to_array(Args a) { return array(literal_of(a[0]), a[1].optional_dtype()); }

Value call_arange(Args a) {
  // As in C++, a dtype may follow any number of bounds.
  Values bounds{a[0], a[1], a[2]};
  Value dtype = a[3];
  for (Value& bound : std::span(bounds).subspan(1))
    if (bound.kind() == Value::Kind::dtype) dtype = std::exchange(bound, Value());
  if (bounds[1].is_none()) bounds[1] = std::exchange(bounds[0], 0);
  if (bounds[2].is_none()) return arange(bounds[0].tensor(), bounds[1].tensor(), dtype.optional_dtype());
  return arange(bounds[0].tensor(), bounds[1].tensor(), bounds[2].tensor(), dtype.optional_dtype());
}

const Binding creation_functions[] = {
    {"array(values, dtype=None)", "A tensor of a number or nested lists: f32 if any is a float, else i64 or bool.",
     to_array},
    {"asarray(values, dtype=None)", "The same as array.", to_array},
    {"zeros(shape, dtype=f32)", "A tensor of zeros.", of_shape<zeros>},
    {"ones(shape, dtype=f32)", "A tensor of ones.", of_shape<ones>},
    {"empty(shape, dtype=f32)", "Unwritten memory, for a variable that a kernel fills.", of_shape<empty>},
    {"full(shape, value, dtype=None)", "A tensor of one value.",
     [](Args a) -> Value { return full(a[0].shape(), a[1].tensor(), a[2].optional_dtype()); }},
    {"zeros_like(x, dtype=None)", "Zeros in the shape of x.", like<zeros_like>},
    {"ones_like(x, dtype=None)", "Ones in the shape of x.", like<ones_like>},
    {"empty_like(x, dtype=None)", "Unwritten memory in the shape of x.", like<empty_like>},
    {"full_like(x, value, dtype=None)", "One value in the shape of x.",
     [](Args a) -> Value { return full_like(a[0].tensor(), a[1].tensor(), a[2].optional_dtype()); }},
    {"arange(start, stop=None, step=None, dtype=None)", "Evenly stepped values from start, or 0, up to stop.",
     call_arange},
    {"linspace(start, stop, num=50, *, endpoint=True, dtype=f32)", "Evenly spaced values from start to stop.",
     [](Args a) -> Value {
       return linspace(a[0].tensor(), a[1].tensor(), a[2].tensor(), {a[3].truth(), a[4].dtype()});
     }},
    {"eye(rows, columns=None, k=0, dtype=f32)", "Ones on diagonal k, and zeros elsewhere.",
     [](Args a) -> Value { return eye(a[0].tensor(), {a[1].optional_tensor(), a[2].integer(), a[3].dtype()}); }},
    {"eye_like(x)", "The identity in the last two axes of x.", unary<eye_like>},
    {"indices(*shape)", "For each axis, every element's position along it.",
     [](Args a) -> Value {
       const Values sizes = a[0].items();
       return tuple_of(values_of(indices((sizes.size() == 1 ? sizes[0] : a[0]).shape())));
     }},
    {"variable(initial)", "A cell that compiled functions capture, read and assign in place.",
     [](Args a) -> Value { return variable(a[0].tensor()); }},
    {"donate(x)", "Lets the next compiled function that takes the result overwrite its memory.",
     [](Args a) -> Value { return donate(a[0].tensor()); }},
};

}  // namespace

void add_creation(Library& library) { library.add("creation", creation_functions); }

}  // namespace tfc::script
