#include "python/src/python_object.h"

#include <nanobind/stl/string.h>

#include "frontend/script/values/operators.h"
#include "python/src/handles.h"
#include "tfc/jit.h"

namespace tfc::python {
namespace {

std::vector<std::string> texts_in(const Value& names) {
  std::vector<std::string> texts;
  for (const Value& name : names.items()) texts.push_back(name.text());
  return texts;
}

}  // namespace

Value call_python(nb::handle function, const script::Call& call, Converter& converter) {
  nb::list positional;
  nb::dict keywords;
  for (const Value& argument : call.positional) positional.append(converter.to_python(argument));
  for (const auto& [name, argument] : call.keywords) keywords[name.c_str()] = converter.to_python(argument);
  const nb::object result = function(*positional, **keywords);
  converter.write_back_to_script();
  return converter.to_value(result);
}

Value PythonObject::call_on_object(const char* module, const char* function, const Values& others) const {
  Value result;
  in_python([&] {
    Converter converter;
    nb::list arguments;
    arguments.append(python(converter));
    for (const Value& other : others) arguments.append(converter.to_python(other));
    result = converter.to_value(nb::module_::import_(module).attr(function)(*arguments));
    converter.refuse_changes(
        "it belongs to an object of Python's; pass it as an argument and return it, or use a variable");
  });
  return result;
}

std::string PythonObject::type_name() const { return Py_TYPE(object_.get())->tp_name; }

std::string PythonObject::repr() const { return call_on_object("builtins", "str").text(); }

bool PythonObject::truth() const { return call_on_object("builtins", "bool").truth(); }

std::optional<Value> PythonObject::attribute(std::string_view name) const {
  return call_on_object("builtins", "getattr", {std::string(name)});
}

std::vector<std::string> PythonObject::attribute_names() const { return texts_in(call_on_object("builtins", "dir")); }

void PythonObject::check_change() const {
  const bool is_under_traced_control_flow = script::TracedRegion::began_after(0);
  if (is_under_traced_control_flow)
    fail("traced control flow cannot change a {}, which is Python's own; use a variable", type_name());
}

void PythonObject::set_attribute(std::string_view name, const Value& value) {
  check_change();
  call_on_object("builtins", "setattr", {std::string(name), value});
}

Value PythonObject::call(const script::Call& call) const {
  Value result;
  in_python([&] {
    Converter converter;
    result = call_python(python(converter), call, converter);
  });
  return result;
}

Value PythonObject::length() const { return call_on_object("builtins", "len"); }

void PythonObject::each(FunctionRef<bool(const Value&)> visit) const {
  // One at a time, since an iterator may have no end.
  const Value iterator = call_on_object("builtins", "iter");
  for (;;) {
    const Value next = iterator.expect<PythonObject>("an iterator").call_on_object("tfc._nests", "next_item");
    if (next.is_none() || !visit(next.items()[0])) return;
  }
}

Value PythonObject::item(const Value& index) const { return call_on_object("operator", "getitem", {index}); }

void PythonObject::set_item(const Value& index, const Value& value) {
  check_change();
  call_on_object("operator", "setitem", {index, value});
}

std::optional<Value> PythonObject::operate(script::Operator op, const Value& a, const Value& b) const {
  // In the order of Operator.
  constexpr const char* functions[] = {"add", "sub",    "mul",    "truediv", "floordiv", "mod", "matmul",
                                       "pow", "lshift", "rshift", "and_",    "xor",      "or_", "eq",
                                       "ne",  "lt",     "le",     "gt",      "ge"};
  Value result;
  in_python([&] {
    Converter converter;
    const nb::object function = nb::module_::import_("operator").attr(functions[static_cast<int>(op)]);
    result = call_python(function, {{a, b}}, converter);
  });
  return result;
}

std::optional<DType> PythonObject::as_dtype() const {
  return call_on_object("tfc._foreign", "dtype_of").optional_dtype();
}

void PythonObject::add_to_key(Key& key) const { key.add(call_on_object("tfc._nests", "static_key").integer()); }

PythonRecord::PythonRecord(nb::handle type, Values fields, SharedObject original)
    : PythonObject(original, PyCallable_Check(original.get())),
      type_(type.ptr()),
      type_name_(reinterpret_cast<PyTypeObject*>(type_)->tp_name),
      fields_(std::move(fields)) {}

PythonRecord::PythonRecord(const PythonRecord& form, Values fields)
    : PythonObject(nullptr, form.is_callable()),
      type_(form.type_),
      type_name_(form.type_name_),
      fields_(std::move(fields)) {}

nb::object PythonRecord::python(Converter& converter) const {
  if (object_) return nb::borrow(object_.get());
  static const nb::handle with_fields = helper("_nests", "with_fields").release();
  return with_fields(nb::handle(type_), converter.to_python(script::tuple_of(fields_)));
}

std::vector<std::string> PythonRecord::part_names() const {
  Value names;
  in_python([&] { names = to_value(helper("_nests", "field_names")(nb::handle(type_))); });
  return texts_in(names);
}

void PythonRecord::check_change() const {
  fail("a {} passes through @script as its fields do, so it cannot be changed; use dataclasses.replace", type_name_);
}

}  // namespace tfc::python
