#include "tfc/creation.h"
#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/arranging.h"
#include "tfc/jit.h"
#include "tfc/matrices.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Shape&, DType, Location)>
Tensor of_shape(const Shape& shape, std::optional<DType> dtype) {
  return F(shape, dtype.value_or(default_float()), CallSite::current());
}

template <Tensor (*F)(const Operand&, std::optional<DType>)>
Tensor like(const Tensor& x, std::optional<DType> dtype) {
  return F(x, dtype);
}

Tensor to_array(const Value& values, std::optional<DType> dtype) {
  const Tensor given = values.is_tensor() ? values.tensor() : Tensor();
  if (given.defined() && !given.is_weak()) return given.astype(dtype.value_or(given.dtype()));
  return array(literal_of(values), dtype);
}

Value call_arange(const Value& start, const Value& stop, const Value& step, const Value& given_dtype) {
  // As in C++, a dtype may follow any number of bounds.
  Values bounds{start, stop, step};
  Value dtype = given_dtype;
  for (Value& bound : std::span(bounds).subspan(1))
    if (bound.kind() == Value::Kind::dtype) dtype = std::exchange(bound, Value());
  if (bounds[1].is_none()) {  // A single bound is the stop.
    bounds[1] = bounds[0];
    bounds[0] = 0;
  }
  if (bounds[2].is_none()) return arange(bounds[0].tensor(), bounds[1].tensor(), dtype.optional_dtype());
  return arange(bounds[0].tensor(), bounds[1].tensor(), bounds[2].tensor(), dtype.optional_dtype());
}

const Binding creation_functions[] = {
    {"array(values: TensorLike, dtype=None)",
     "A tensor of a number or nested lists: the default float if any is a float, else i64 or bool.", to_array},
    {"asarray(values: TensorLike, dtype=None)", "The same as array.", to_array},
    {"zeros(shape, dtype=None)", "A tensor of zeros.", of_shape<zeros>},
    {"ones(shape, dtype=None)", "A tensor of ones.", of_shape<ones>},
    {"empty(shape, dtype=None)", "Unwritten memory, for a variable that a kernel fills.", of_shape<empty>},
    {"full(shape, value, dtype=None)", "A tensor of one value.",
     [](const Shape& shape, const Tensor& value, std::optional<DType> dtype) { return full(shape, value, dtype); }},
    {"zeros_like(x, dtype=None)", "Zeros in the shape of x.", like<zeros_like>, each_entry},
    {"ones_like(x, dtype=None)", "Ones in the shape of x.", like<ones_like>, each_entry},
    {"empty_like(x, dtype=None)", "Unwritten memory in the shape of x.", like<empty_like>},
    {"full_like(x, value, dtype=None)", "One value in the shape of x.",
     [](const Tensor& x, const Tensor& value, std::optional<DType> dtype) { return full_like(x, value, dtype); },
     each_entry},
    {"arange(start: TensorLike, stop=None, step=None, dtype=None) -> Tensor",
     "Evenly stepped values from start, or 0, up to stop.", call_arange},
    {"linspace(start, stop, num=50, *, endpoint=True, dtype=None)", "Evenly spaced values from start to stop.",
     [](const Tensor& start, const Tensor& stop, const Tensor& num, bool endpoint, std::optional<DType> dtype) {
       return linspace(start, stop, num, {endpoint, dtype.value_or(default_float())});
     }},
    {"eye(rows, columns=None, k=0, dtype=None)", "Ones on diagonal k, and zeros elsewhere.",
     [](const Tensor& rows, const OptionalTensor& columns, int64_t k, std::optional<DType> dtype) {
       return eye(rows, {columns, k, dtype.value_or(default_float())});
     }},
    {"eye_like(x)", "The identity in the last two axes of x.", unary<eye_like>},
    {"identity(n, dtype=None)", "The same as eye(n).",
     [](const Tensor& n, std::optional<DType> dtype) { return identity(n, dtype.value_or(default_float())); }},
    {"meshgrid(*vectors: TensorLike, indexing=\"xy\")",
     "Each vector, broadcast to the grid that they span. With \"ij\", vector k runs along axis k.",
     [](const Tensors& vectors, const std::string& indexing) { return meshgrid(vectors, {indexing}); }},
    {"indices(*shape: Integers) -> tuple[Tensor, ...]", "For each axis, every element's position along it.",
     [](const Value& shape) {
       const Values sizes = shape.items();
       return tuple_of(values_of(indices((sizes.size() == 1 ? sizes[0] : shape).shape())));
     }},
    {"variable(initial: TensorLike) -> Variable", "A cell that compiled functions capture, read and assign in place.",
     variable_of},
    {"donate(x)", "Lets the next compiled function that takes the result overwrite its memory.",
     [](const Tensor& x) { return donate(x); }},
};

}  // namespace

void add_creation(Library& library) { library.add("creation", creation_functions); }

}  // namespace tfc::script
