// The classes for script values other than tensors, and the library's names.

#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings/jagged_value.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/operators.h"
#include "frontend/script/values/tensor_value.h"
#include "python/src/handles.h"
#include "python/src/python_object.h"
#include "tfc/strict.h"

namespace tfc::python {
namespace {

using namespace script;

PyObject* dtype_objects[std::size(dtypes_with_complex)];

/// Converts the objects to script values, calls `use` on them without the GIL, and converts its result back.
template <class Use, class... Objects>
nb::object with_values(Use use, Objects... objects) {
  const UserLine line;
  const std::array<Value, sizeof...(objects)> values{to_value(objects)...};
  Value result;
  {
    const WithoutGil unlocked;
    result = std::apply(use, values);
  }
  return to_python(result);
}

nb::object operate(Operator op, nb::handle a, nb::handle b) {
  const UserLine line;
  const Value left = to_value(a), right = to_value(b);
  // An object of the user's own may know what to do with a tensor.
  if (left.as<PythonObject>() || right.as<PythonObject>()) return nb::not_implemented();
  Value result;
  {
    const WithoutGil unlocked;
    result = apply(op, left, right);
  }
  return to_python(result);
}

PyObject* call_function(PyObject* self, PyObject* positional, PyObject* keywords) {
  return guarded([&] {
    const UserLine line;
    const Call call = Converter().to_call(positional, keywords);
    Value result;
    {
      const WithoutGil unlocked;
      result = nb::inst_ptr<FunctionHandle>(self)->value(call);
    }
    return to_python(result);
  });
}

nb::object attribute(nb::handle self, const std::string& name) {
  if (name.starts_with("__")) throw nb::attribute_error(name.c_str());
  const auto look_up = [&](const Value& object) { return python_attribute_of(object, name); };
  const std::vector<std::string> names = attribute_names(to_value(self));
  const bool is_listed = std::ranges::count(names, name) > 0;
  return failing_as(is_listed ? "Error" : "MissingAttribute", [&] { return with_values(look_up, self); });
}

void bind_object(nb::module_& module) {
  nb::class_<Handle>(module, "Object", "A value of tfc's, such as a script's module or a target.")
      .def("__getattr__", attribute)
      .def(
          "__setattr__",
          [](const Handle& self, const std::string& name, nb::handle given) {
            const Value value = to_value(given), object = self.value;
            failing_as("MissingAttribute", [&] { in_tfc([&] { object.object()->set_attribute(name, value); }); });
          },
          nb::arg("name"), nb::arg("value").none())
      .def("__dir__",
           [](nb::pointer_and_handle<Handle> self) {
             nb::list names(nb::builtins()["dir"](self.h.type()));
             for (const std::string& name : attribute_names(self.p->value)) names.append(name);
             return names;
           })
      .def("__repr__", [](nb::handle self) { return with_values([](const Value& x) { return x.repr(); }, self); })
      .def("__bool__", [](nb::handle self) { return with_values([](const Value& x) { return x.truth(); }, self); })
      .def("__len__",
           [](nb::handle self) {
             const auto length = [](const Value& x) { return x.object()->length().integer(); };
             return failing_as("ArgumentError", [&] { return with_values(length, self); });
           })
      .def("__iter__",
           [](nb::handle self) {
             const auto items = [](const Value& x) { return tuple_of(x.items()); };
             return nb::iter(failing_as("ArgumentError", [&] { return with_values(items, self); }));
           })
      .def(
          "__getitem__",
          [](nb::handle self, nb::handle index) {
            const auto item = [](const Value& x, const Value& at) { return x.object()->item(at); };
            return failing_as("IndexingError", [&] { return with_values(item, self, index); });
          },
          nb::arg("index").none())
      .def(
          "__setitem__",
          [](nb::handle self, nb::handle index, nb::handle given) {
            const auto set = [](const Value& x, const Value& at, const Value& value) {
              x.object()->set_item(at, value);
              return Value();
            };
            failing_as("IndexingError", [&] { with_values(set, self, index, given); });
          },
          nb::arg("index").none(), nb::arg("value").none())
      .def("__enter__",
           [](const Handle& self) {
             const UserLine line;
             fail("'with' on a {} needs a function that has @tfc.script", self.value.type_name());
           })
      .def("__exit__", [](const Handle&, const nb::args&) {});
}

void bind_dtypes(nb::module_& module) {
  nb::class_<DTypeHandle>(module, "DType", "The type of a tensor's elements. Calling one converts to it.")
      .def_prop_ro("name", [](const DTypeHandle& self) { return std::string(name_of(self.dtype)); })
      .def_prop_ro("itemsize", [](const DTypeHandle& self) { return size_of(self.dtype); })
      .def("__call__", [](nb::handle self, nb::handle x) {
        return with_values([](const Value& dtype, const Value& given) { return dtype({given}); }, self, x);
      });
  for (const DType dtype : dtypes_with_complex)
    dtype_objects[static_cast<int>(dtype)] = nb::cast(DTypeHandle{dtype}).release().ptr();
}

nb::tuple row_of(const Binding& binding, std::string_view group) {
  return nb::make_tuple(std::string(binding.name()), std::string(group), binding.typed_signature(), binding.help);
}

nb::object row_of_function(const FunctionHandle& self) {
  const Builtin* builtin = self.value.as<Builtin>();
  return builtin ? nb::object(row_of(builtin->binding(), builtin->group())) : nb::none();
}

/// Python has its own `len`, `print` and so on. A namespace becomes a dict.
nb::dict names_in(const Library& library) {
  nb::dict names;
  for (const std::string& name : library.names()) {
    const Value& value = *library.find(name);
    if (const Namespace* space = value.as<Namespace>()) {
      names[name.c_str()] = names_in(space->members);
      continue;
    }
    const Builtin* builtin = value.as<Builtin>();
    if (!builtin || builtin->group() != "python") names[name.c_str()] = to_python(value);
  }
  return names;
}

void set_python_warning_handler(nb::handle function) {
  set_warning_handler([handler = Value(make<PythonObject>(function))](const std::string& text) {
    const Location where = CallSite::current();
    handler({text, where ? where.file : "<unknown>", where.line});
  });
}

}  // namespace

nb::handle dtype_object(DType dtype) { return dtype_objects[static_cast<int>(dtype)]; }

void add_operators(nb::handle type) {
  // In the order of Operator.
  constexpr const char* names[] = {"add", "sub",    "mul",    "truediv", "floordiv", "mod", "matmul",
                                   "pow", "lshift", "rshift", "and",     "xor",      "or",  "eq",
                                   "ne",  "lt",     "le",     "gt",      "ge"};
  const auto define = [&](const std::string& name, auto function, auto... extra) {
    nb::cpp_function_def(function, nb::scope(type), nb::name(name.c_str()), nb::is_method(), extra...);
  };
  for (size_t i = 0; i < std::size(names); ++i) {
    const auto op = static_cast<Operator>(i);
    const auto other = nb::arg("other").none();
    define(fmt::format("__{}__", names[i]), [op](nb::handle a, nb::handle b) { return operate(op, a, b); }, other);
    if (op >= Operator::equal) continue;
    define(fmt::format("__r{}__", names[i]), [op](nb::handle b, nb::handle a) { return operate(op, a, b); }, other);
  }
  const std::pair<const char*, PrefixOperator> prefixes[] = {
      {"__neg__", PrefixOperator::minus}, {"__pos__", PrefixOperator::plus}, {"__invert__", PrefixOperator::invert}};
  for (const auto& [name, prefix] : prefixes)
    define(name,
           [op = prefix](nb::handle self) { return with_values([op](const Value& x) { return apply(op, x); }, self); });
  type.attr("__hash__") = nb::none();
  // NumPy then leaves `array + tensor` to the tensor.
  type.attr("__array_priority__") = 100;
}

void bind_objects(nb::module_& module) {
  bind_object(module);
  bind_dtypes(module);
  add_operators(nb::class_<JaggedHandle, Handle>(module, "Jagged", "Rows of unequal length. See `jagged`."));
  add_operators(nb::class_<SparseHandle, Handle>(module, "SparseMatrix", "Compressed rows. See `sparse.csr`."));
  nb::class_<RaggedHandle, Handle>(module, "Ragged").doc() = "Vectors or matrices of unequal shapes. See `ragged`.";
  nb::class_<OptimizerHandle, Handle>(module, "Optimizer").doc() = "Steps variables down a gradient. See `adam`.";
  // Assigning `__name__` to the class would rename the class.
  static PyGetSetDef names[] = {
      {"__name__", [](PyObject* self, void*) { return PyObject_GetAttrString(self, "_name"); }}, {}};
  static const PyType_Slot callable[] = {
      {Py_tp_call, reinterpret_cast<void*>(call_function)}, {Py_tp_getset, names}, {}};
  nb::class_<FunctionHandle, Handle>(module, "Builtin", nb::type_slots(callable))
      .def_prop_ro("_row", row_of_function)
      .def_prop_ro("_help", [](const FunctionHandle& self) { return self.value.object()->help(); });

  module.def("library_names", [] { return names_in(standard_library()); });
  module.def("set_warning_handler", set_python_warning_handler);
}

}  // namespace tfc::python
