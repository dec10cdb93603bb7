// The classes Tensor and Variable.

#include <nanobind/stl/string.h>

#include "frontend/dsl/trace/sizes.h"
#include "frontend/script/values/operators.h"
#include "frontend/script/values/tensor_value.h"
#include "python/src/arrays.h"
#include "python/src/convert.h"
#include "python/src/handles.h"

namespace tfc::python {
namespace {

using namespace script;

/// The answer to a question about sizes, such as `x.shape[0] > 1`. A call with another answer is then traced anew.
std::optional<bool> decided_truth(const Tensor& x) {
  using detail::Relation;
  if (x.is_number()) return x.item<double>() != 0;
  if (x.rank() > 0) return {};
  const auto negated = [](std::optional<bool> truth) { return truth ? std::optional(!*truth) : std::nullopt; };
  if (const auto size = detail::known_integer(x)) return negated(detail::decide(*size, Relation::equal, 0));

  const ir::Node node = detail::builder().graph()[detail::value_of(x)];
  const auto operand = [&](int i) { return detail::wrap(node.args[i], true); };
  if (node.op == ir::Op::bit_not) return x.dtype() == bool_ ? negated(decided_truth(operand(0))) : std::nullopt;
  if (node.op == ir::Op::bit_and || node.op == ir::Op::bit_or) {
    if (x.dtype() != bool_) return {};
    // As `and` and `or` do, this asks about the second operand only if the first leaves the answer open.
    const std::optional<bool> first = decided_truth(operand(0));
    const bool needs_second = first == (node.op == ir::Op::bit_and);
    return needs_second ? decided_truth(operand(1)) : first;
  }
  if (node.op != ir::Op::eq && node.op != ir::Op::ne && node.op != ir::Op::lt && node.op != ir::Op::le) return {};
  const auto a = detail::known_integer(operand(0)), b = detail::known_integer(operand(1));
  if (!a || !b) return {};
  if (node.op == ir::Op::le) return detail::decide(*a, Relation::at_most, *b);
  if (node.op == ir::Op::lt) return negated(detail::decide(*b, Relation::at_most, *a));
  const std::optional<bool> are_equal = detail::decide(*a, Relation::equal, *b);
  return node.op == ir::Op::eq ? are_equal : negated(are_equal);
}

bool truth_of(nb::handle self) {
  const Tensor x = tensor_of(self);
  return in_tfc([&] {
    if (!x.is_traced()) return Value(x).truth();
    if (const std::optional<bool> truth = decided_truth(x)) return *truth;
    fail(
        "Python's if, while, and, or and not need to know whether {} is true, but it is traced; write @tfc.script "
        "in place of @tfc.jit, or use tfc.where or tfc.cond",
        describe(x));
  });
}

/// For `int(x)` and `float(x)`.
nb::object only_element(nb::handle self) {
  const Tensor x = tensor_of(self);
  return to_python(in_tfc([&]() -> Value {
    if (!x.is_traced()) return attribute_of(x, "item")(Values());
    if (const auto size = detail::known_integer(x); size && detail::example_of(*size)) return static_value(x);
    throw WrongArguments(
        fmt::format("Python needs a number here, but {} is traced; use astype and tfc's own functions, or @tfc.script",
                    describe(x)));
  }));
}

/// Whether only the interpreter's stack, and the caller of this, refer to it.
bool is_temporary(nb::handle object) {
  // From 3.14 on, the stack may hold a named object without counting.
  return PY_VERSION_HEX < 0x030E0000 && Py_REFCNT(object.ptr()) == 2;
}

void set_item(TensorHandle& self, nb::handle index, nb::handle given) {
  const UserLine line;
  if (is_tracing() && !self.was_made_in_trace)
    fail("this tensor is from outside the compiled function, which cannot change it; make it a tfc.variable");
  if (is_temporary(nb::find(self)))
    fail("this tensor has no name, so assigning to its items would change nothing; write x[i, j] = y for x[i][j] = y");
  const Value at = to_value(index);
  const Tensor values = tensor_of(given);
  failing_as("IndexingError", [&] {
    const Indices indices = in_tfc([&] { return indices_of(at); });
    // The GIL stays held, since no other thread may see the tensor while its memory is being written.
    const bool is_own = self.value.object().use_count() == 1;
    if (is_own && self.value.as<TensorValue>()->set_in_place(indices, values)) return;
    const Tensor whole = self.value.tensor();
    self.value = make<TensorValue>(in_tfc([&] { return with_set(whole, indices, values); }));
  });
}

/// Python cannot move from a name, so the caller's handle itself is changed to hold the donated tensor.
nb::object donate_handle(nb::handle x) {
  if (!x.type().is(nb::type<TensorHandle>())) return to_python(tensor_of(x));
  Value& held = nb::inst_ptr<TensorHandle>(x)->value;
  const UserLine line;
  held = make<TensorValue>(donate(held.tensor()));
  return nb::borrow(x);
}

/// The attributes that every program reads, without the search by name that the others take.
void add_usual_attributes(nb::class_<TensorHandle, Handle>& type) {
  for (const char* name : {"shape", "dtype", "ndim"}) {
    type.def_prop_ro(name, [name](const TensorHandle& self) {
      const Value x = self.value;
      return to_python(in_tfc([&] { return attribute_of(x, name); }));
    });
  }
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<TensorHandle, Handle> tensor(module, "Tensor", nb::type_slots(buffer_slots), nb::is_weak_referenceable(),
                                          "Data outside a compiled function, and a traced value inside one.");
  add_operators(tensor);
  add_usual_attributes(tensor);
  tensor.def("__bool__", truth_of)
      .def("__float__", [](nb::handle self) { return nb::float_(only_element(self)); })
      .def("__int__", [](nb::handle self) { return nb::int_(only_element(self) + nb::int_(0)); })
      .def("__index__",
           [](nb::handle self) {
             const Tensor x = tensor_of(self);
             const UserLine line;
             if (!is_integer(x.dtype()) || x.rank() > 0) Value(x).mismatch("an integer");
             return only_element(self);
           })
      .def("__setitem__", set_item, nb::arg("index").none(), nb::arg("value").none())
      .def_prop_ro("is_traced", [](const TensorHandle& self) { return self.value.is_traced(); });

  nb::class_<VariableHandle, TensorHandle> variable(module, "Variable",
                                                    "A cell that compiled functions read and assign in place.");
  variable.attr("__setitem__") = nb::type<Handle>().attr("__setitem__");
  module.def("donate", donate_handle);
}

}  // namespace tfc::python
