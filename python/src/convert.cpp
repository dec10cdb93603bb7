#include "python/src/convert.h"

#include <complex>

#include "bindings/jagged_value.h"
#include "bindings/sparse_value.h"
#include "bindings/table_value.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/tensor_value.h"
#include "python/src/handles.h"
#include "python/src/python_object.h"
#include "tfc/complex.h"
#include "tfc/jit.h"

namespace tfc::python {
namespace {

using namespace script;

Value integer_value(nb::handle number) {
  int overflow = 0;
  const int64_t narrow = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return narrow;
  const int64_t high = PyLong_AsLongLongAndOverflow((number >> nb::int_(64)).ptr(), &overflow);
  if (overflow != 0) fail("an integer may have at most 128 bits; convert this one with float");
  return Integer{high} << 64 | PyLong_AsUnsignedLongLongMask(number.ptr());
}

nb::object python_integer(Integer number) {
  if (number == static_cast<int64_t>(number)) return nb::int_(static_cast<int64_t>(number));
  return (nb::int_(static_cast<int64_t>(number >> 64)) << nb::int_(64)) | nb::int_(static_cast<uint64_t>(number));
}

Value text_value(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!bytes) throw nb::python_error();
  return std::string(bytes, size);
}

nb::object handle_of(const Value& value) {
  if (value.as<VariableValue>()) return nb::cast(VariableHandle{{{value}}});
  if (value.as<JaggedValue>()) return nb::cast(JaggedHandle{{value}});
  if (value.as<SparseValue>()) return nb::cast(SparseHandle{{value}});
  if (value.is_callable()) return nb::cast(FunctionHandle{{value}});
  const std::string type = value.type_name();
  if (type == "optimizer") return nb::cast(OptimizerHandle{{value}});
  if (type == "ragged batch") return nb::cast(RaggedHandle{{value}});
  return nb::cast(Handle{value});
}

/// The items of a list, or the keys and then the values of a dict.
nb::list contents_of(nb::handle container) {
  nb::list contents(container);
  if (PyDict_Check(container.ptr())) contents.extend(container.attr("values")());
  return contents;
}

bool are_same_objects(const nb::list& a, const nb::list& b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i)
    if (!a[i].is(b[i])) return false;
  return true;
}

}  // namespace

Value Converter::to_value(nb::handle object) {
  PyObject* raw = object.ptr();
  static const nb::handle tensor_type = nb::type<TensorHandle>();
  if (object.type().is(tensor_type)) return nb::inst_ptr<TensorHandle>(object)->value;
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_CheckExact(raw)) return integer_value(object);
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyComplex_Check(raw)) return make_complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  if (PyUnicode_CheckExact(raw)) return text_value(object);
  if (PyTuple_CheckExact(raw)) return tuple_of(items_to_values(object));
  if (PyList_Check(raw) || PyDict_Check(raw)) return container_to_value(object);
  if (raw == Py_Ellipsis) return ellipsis_value();
  if (PySlice_Check(raw) || PyRange_Check(raw)) {
    const Value start = to_value(object.attr("start"));
    const Value stop = to_value(object.attr("stop"));
    const Value step = to_value(object.attr("step"));
    return PySlice_Check(raw) ? make<SliceValue>(start, stop, step) : make<Range>(start, stop, step, false);
  }
  if (std::string_view(Py_TYPE(raw)->tp_name) == "numpy.ndarray")
    if (const std::optional<Tensor> shared_memory = tensor_of_buffer(object)) return *shared_memory;
  if (nb::isinstance<Handle>(object)) return nb::cast<const Handle&>(object).value;
  if (nb::isinstance<DTypeHandle>(object)) return nb::cast<const DTypeHandle&>(object).dtype;
  return other_to_value(object);
}

Values Converter::items_to_values(nb::handle iterable) {
  const ValueDepth depth;
  Values values;
  for (const nb::handle item : iterable) values.push_back(to_value(item));
  return values;
}

Value Converter::container_to_value(nb::handle container) {
  if (const auto known = pair_of_.find(container.ptr()); known != pair_of_.end()) return pairs_[known->second].script;
  Value copy;
  if (PyList_Check(container.ptr())) {
    check_item_count(nb::len(container));
    copy = list_of(items_to_values(container));
  } else {
    const Values keys = items_to_values(container);
    const Values values = items_to_values(container.attr("values")());
    copy = make<Dict>();
    for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) copy.object()->set_item(keys[i], values[i]);
  }
  add_pair({nb::borrow(container), copy, copy.as<Mutable>()->version()});
  return copy;
}

Value Converter::other_to_value(nb::handle object) {
  static const nb::handle field_names = helper("_nests", "field_names").release();
  static const nb::handle field_values = helper("_nests", "field_values").release();
  static const nb::handle converted = helper("_foreign", "converted").release();
  // Python's `int`, `list` and so on become the script's functions of those names.
  for (PyTypeObject* type : {&PyLong_Type, &PyFloat_Type, &PyList_Type, &PyTuple_Type, &PyDict_Type, &PySlice_Type})
    if (object.ptr() == reinterpret_cast<PyObject*>(type)) return *standard_library().find(type->tp_name);
  if (!field_names(object.type()).is_none())
    return make<PythonRecord>(object.type(), items_to_values(field_values(object)), shared(object));
  const nb::object plain = converted(object);
  return plain.is(object) ? make<PythonObject>(object) : to_value(plain);
}

Call Converter::to_call(nb::handle positional, nb::handle keywords) {
  Call call;
  const Py_ssize_t count = PyTuple_GET_SIZE(positional.ptr());
  call.positional.reserve(count);
  for (Py_ssize_t i = 0; i < count; ++i) call.positional.push_back(to_value(PyTuple_GET_ITEM(positional.ptr(), i)));
  if (!keywords.is_valid()) return call;
  for (const auto [name, given] : nb::borrow<nb::dict>(keywords))
    call.keywords.emplace_back(nb::str(name).c_str(), to_value(given));
  return call;
}

nb::object Converter::to_python(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::none: return nb::none();
    case Value::Kind::boolean: return nb::bool_(value.truth());
    case Value::Kind::integer: return python_integer(value.wide_integer());
    case Value::Kind::real: return nb::float_(value.real());
    case Value::Kind::dtype: return nb::borrow(dtype_object(value.dtype()));
    case Value::Kind::object: break;
  }
  if (const TensorValue* held = value.as<TensorValue>()) {
    if (!held->is_number()) return nb::cast(TensorHandle{{value}, is_tracing()});
    const auto number = held->tensor().item<std::complex<double>>();
    return nb::steal(PyComplex_FromDoubles(number.real(), number.imag()));
  }
  if (value.is_text()) return nb::str(value.text().data(), value.text().size());
  if (value.is_sequence() || value.as<Dict>()) return container_to_python(value);
  if (value.as<EllipsisValue>()) return nb::ellipsis();
  if (const SliceValue* slice = value.as<SliceValue>())
    return nb::builtins()["slice"](to_python(slice->start), to_python(slice->stop), to_python(slice->step));
  if (const PythonObject* own = value.as<PythonObject>()) return own->python(*this);
  if (const Builtin* builtin = value.as<Builtin>(); builtin && builtin->group() == "python")
    return nb::builtins()[std::string(builtin->name()).c_str()];
  return handle_of(value);
}

nb::object Converter::container_to_python(const Value& container) {
  if (is_tuple(container)) return nb::tuple(copy_to_python(container));
  if (const auto known = pair_of_.find(container.object().get()); known != pair_of_.end())
    return pairs_[known->second].python;
  nb::object copy = copy_to_python(container);
  add_pair({copy, container, container.as<Mutable>()->version(), contents_of(copy)});
  return copy;
}

nb::object Converter::copy_to_python(const Value& container) {
  const ValueDepth depth;
  if (const Dict* dict = container.as<Dict>()) {
    nb::dict entries;
    for (const auto& [key, part] : dict->entries()) entries[to_python(key)] = to_python(part);
    const TableValue* table = container.as<TableValue>();
    if (!table) return entries;
    nb::object with_labels = helper("_table", "Table")(entries);
    with_labels.attr("labels") = to_python(table->labels);
    return with_labels;
  }
  nb::list items;
  for (const Value& item : container.as<Sequence>()->items()) items.append(to_python(item));
  return items;
}

void Converter::add_pair(Pair pair) {
  pair_of_[pair.python.ptr()] = pairs_.size();
  pair_of_[pair.script.object().get()] = pairs_.size();
  pairs_.push_back(std::move(pair));
}

void Converter::write_back_to_python() {
  // Converting may add pairs, which are new on both sides.
  for (const Pair& pair : std::vector(pairs_)) {
    if (pair.script.as<Mutable>()->version() == pair.version) continue;
    const nb::object changed = copy_to_python(pair.script);
    pair.python.attr("clear")();
    pair.python.attr(pair.script.is_sequence() ? "extend" : "update")(changed);
  }
}

void Converter::write_back_to_script() {
  for (const Pair& pair : std::vector(pairs_)) {
    if (!pair.contents.is_valid()) continue;
    if (are_same_objects(contents_of(pair.python), nb::borrow<nb::list>(pair.contents))) continue;
    const Value changed = container_to_value(pair.python.attr("copy")());
    if (Sequence* list = pair.script.as<Sequence>()) {
      list->change() = changed.items();
      continue;
    }
    Dict& dict = *pair.script.as<Dict>();
    dict.clear();
    for (const auto& [key, part] : changed.as<Dict>()->entries()) dict.set_item(key, part);
  }
}

void Converter::refuse_changes(const char* advice) {
  for (const Pair& pair : pairs_)
    if (!pair.contents.is_valid()) pair.script.as<Mutable>()->refuse_changes(advice);
}

Tensor tensor_of(nb::handle object) {
  const UserLine line;
  const Value value = to_value(object);
  if (const TensorValue* plain = value.as<TensorValue>()) return plain->tensor();
  const WithoutGil unlocked;
  return value.tensor();
}

}  // namespace tfc::python
