#include "frontend/script/values/tensor_value.h"

#include <algorithm>
#include <complex>

#include "frontend/script/binding/binding.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/containers.h"
#include "tfc/complex.h"
#include "tfc/elementwise.h"
#include "tfc/warning.h"

namespace tfc::script {
namespace {

/// Library functions that can also be written `x.name(...)`.
constexpr std::string_view forwarded[] = {"abs",     "all",     "any",     "argmax",   "argmin", "argsort", "clip",
                                          "conj",    "cumprod", "cumsum",  "diagonal", "dot",    "flatten", "max",
                                          "mean",    "min",     "nonzero", "prod",     "ravel",  "repeat",  "round",
                                          "squeeze", "std",     "sum",     "swapaxes", "take",   "trace",   "var"};

/// `f(2, 3)` and `f([2, 3])` mean the same.
Value sequence_argument(const Value& rest) {
  const Values items = rest.items();
  return items.size() == 1 ? items[0] : rest;
}

const Binding tensor_methods[] = {
    {"astype(self, dtype)", "The same values in another dtype.",
     [](const Tensor& self, DType dtype) { return self.astype(dtype); }},
    {"to(self, device)", "The same values on another device.",
     [](const Tensor& self, const std::string& device) { return self.to(Device(device)); }},
    {"item(self)", "The only element, as a host number.",
     [](const Tensor& x) -> Value {
       if (is_complex(x.dtype())) return Tensor(x.item<std::complex<double>>());
       if (is_float(x.dtype())) return x.item<double>();
       if (x.dtype() == bool_) return x.item<bool>();
       return x.dtype() == u64 ? Value(x.item<uint64_t>()) : Value(x.item<int64_t>());
     }},
    {"tolist(self)", "The elements as host numbers in nested lists.", to_host},
    {"reshape(self, *shape: Integers) -> Tensor", "The same elements in another shape.",
     [](Args a) -> Value { return reshape(a[0].tensor(), sequence_argument(a[1]).shape()); }},
    {"transpose(self, *axes: Integers) -> Tensor", "The axes in this order, or reversed.",
     [](Args a) -> Value { return transpose(a[0].tensor(), a[1].truth() ? sequence_argument(a[1]).axes() : Axes()); }},
    {"assign(self, value)", "Replaces what a variable holds.",
     [](const Variable& self, const Tensor& value) { self.assign(value); }},
};

/// `x.max` or `x.min`. Like the functions of those names they are elementwise, where NumPy's take an axis.
class ExtremeMethod final : public Object {
 public:
  ExtremeMethod(std::string_view name, Value method) : name_(name), method_(std::move(method)) {}

  std::string type_name() const override { return method_.type_name(); }
  std::string repr() const override { return method_.repr(); }
  std::string help() const override { return method_.object()->help(); }
  bool is_callable() const override { return true; }

  Value call(const Call& call) const override {
    if (call.positional.size() == 1 && call.positional[0].kind() == Value::Kind::integer)
      warn(fmt::format("x.{0}({1}) compares each element with {1}; write x.{0}(axis={1}) to reduce, or {0}imum(x, {1})",
                       name_, call.positional[0].repr()));
    return method_(call);
  }

 private:
  std::string name_;
  Value method_;
};

Index index_of(const Value& entry) {
  if (entry.is_none()) return newaxis;
  if (entry.as<EllipsisValue>()) return ellipsis;
  const SliceValue* range = entry.as<SliceValue>();
  if (!range) return entry.tensor();
  return slice(range->start.optional_tensor(), range->stop.optional_tensor(),
               range->step.is_none() ? 1 : range->step.integer());
}

template <class T>
Values host_elements(const Tensor& tensor) {
  Values values;
  for (const T element : tensor.to_vector<T>()) values.emplace_back(element);
  return values;
}

/// The elements in row-major order, each as the host number that suits the dtype.
Values host_numbers(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (is_complex(dtype)) return host_elements<std::complex<double>>(tensor);
  if (is_float(dtype)) return host_elements<double>(tensor);
  if (dtype == bool_) return host_elements<bool>(tensor);
  if (dtype == u64) return host_elements<uint64_t>(tensor);
  return host_elements<int64_t>(tensor);
}

/// Nested lists of this shape, which take their elements from `next` on.
Value nested(std::span<const int64_t> shape, Values::const_iterator& next) {
  if (shape.empty()) return *next++;
  Values rows;
  for (int64_t i = 0; i < shape[0]; ++i) rows.push_back(nested(shape.subspan(1), next));
  return list_of(std::move(rows));
}

}  // namespace

std::string TensorLike::repr() const { return to_string(tensor()); }

bool TensorLike::truth() const {
  const Tensor x = tensor();
  if (x.is_traced()) fail("the host needs to know here whether {} is true, but it is traced", describe(x));
  for (const int64_t size : x.sizes())
    if (size != 1) fail("{} is neither true nor false; use any or all", describe(x));
  return x.item<std::complex<double>>() != 0.0;
}

std::optional<Value> TensorLike::attribute(std::string_view name) const {
  if (name == "dtype") return dtype();
  if (name == "ndim") return shape().size();
  if (name == "T") return tensor().T();
  if (name == "mT") return swapaxes(tensor(), -1, -2);
  if (name == "device") return tensor().device().name();
  if (name == "real") return real(tensor());
  if (name == "imag") return imag(tensor());
  if (name == "value") return tensor();
  if (name == "shape") {
    const Shape sizes = shape();
    return tuple_of({sizes.begin(), sizes.end()});
  }
  if (name == "size") {
    Tensor count = 1;
    for (const Dim& size : shape()) count *= size;
    return count;
  }
  if (std::ranges::find(forwarded, name) == std::end(forwarded)) return {};
  const Value method = standard_library().find(name)->as<Builtin>()->bound_to(tensor());
  return name == "max" || name == "min" ? make<ExtremeMethod>(name, method) : method;
}

std::vector<std::string> TensorLike::attribute_names() const {
  std::vector<std::string> names = {"dtype", "ndim", "T", "mT", "device", "real", "imag", "value", "shape", "size"};
  names.insert(names.end(), std::begin(forwarded), std::end(forwarded));
  return names;
}

std::span<const Binding> TensorLike::methods() const { return tensor_methods; }

Value TensorLike::length() const {
  const Shape sizes = shape();
  if (sizes.empty()) fail("a tensor of rank 0 has no length");
  return sizes[0];
}

void TensorLike::each(FunctionRef<bool(const Value&)> visit) const {
  const int64_t count = length().integer();
  for (int64_t i = 0; i < count; ++i)
    if (!visit(item(i))) return;
}

Value TensorValue::item(const Value& index) const { return tensor_[indices_of(index)]; }

Value VariableValue::item(const Value& index) const { return variable[indices_of(index)]; }

std::optional<Value> VariableValue::attribute(std::string_view name) const {
  if (name == "freeze" || name == "unfreeze") return standard_library().find(name)->as<Builtin>()->bound_to(variable);
  return TensorLike::attribute(name);
}

void VariableValue::set_item(const Value& index, const Value& value) {
  variable.set(indices_of(index), value.tensor());
}

Indices indices_of(const Value& index) {
  std::vector<Index> entries;
  if (is_tuple(index)) {
    for (const Value& entry : index.as<Sequence>()->items()) entries.push_back(index_of(entry));
  } else {
    entries.push_back(index_of(index));
  }
  return Indices(std::move(entries), CallSite::current());
}

Literal literal_of(const Value& value) {
  if (!value.is_sequence() && !value.as<Range>()) return value.tensor();
  const ValueDepth depth;
  std::vector<Literal> items;
  for (const Value& item : value.items()) items.push_back(literal_of(item));
  return Literal(std::move(items));
}

Value to_host(const Tensor& tensor) {
  const std::vector<int64_t> shape = tensor.sizes();
  Integer count = 1;
  for (const int64_t size : shape) {
    count *= size;
    check_item_count(count);
  }
  const Values elements = host_numbers(tensor);
  auto next = elements.begin();
  return nested(shape, next);
}

}  // namespace tfc::script
