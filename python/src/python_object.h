#pragma once

#include "python/src/convert.h"

namespace tfc::python {

/// An object of Python's as a script value. Each use takes the GIL, and is passed on to it.
class PythonObject : public script::Object {
 public:
  explicit PythonObject(nb::handle object) : object_(shared(object)), is_callable_(PyCallable_Check(object.ptr())) {}

  /// The object for Python's side. It needs the GIL.
  virtual nb::object python(Converter&) const { return nb::borrow(object_.get()); }

  const void* identity() const override { return object_ ? static_cast<const void*>(object_.get()) : this; }
  std::string type_name() const override;
  std::string repr() const override;
  bool truth() const override;
  std::optional<Value> attribute(std::string_view name) const override;
  std::vector<std::string> attribute_names() const override;
  void set_attribute(std::string_view name, const Value& value) override;
  bool is_callable() const override { return is_callable_; }
  Value call(const script::Call& call) const override;
  Value length() const override;
  void each(FunctionRef<bool(const Value&)> visit) const override;
  Value item(const Value& index) const override;
  void set_item(const Value& index, const Value& value) override;
  std::optional<Value> operate(script::Operator op, const Value& a, const Value& b) const override;
  std::optional<DType> as_dtype() const override;
  /// Equal objects share a trace.
  void add_to_key(Key& key) const override;

 protected:
  PythonObject(SharedObject object, bool is_callable) : object_(std::move(object)), is_callable_(is_callable) {}

  /// Fails where a change would be lost, or would happen on paths that should not see it.
  virtual void check_change() const;

  SharedObject object_;

 private:
  /// Calls Python's `module.function(object, *others)`.
  Value call_on_object(const char* module, const char* function, const Values& others = {}) const;

  bool is_callable_;
};

/// A dataclass or a named tuple, as a nest of its fields. One that `with_parts` made has no Python object: `python`
/// builds one when it is needed.
class PythonRecord final : public PythonObject {
 public:
  /// It needs the GIL.
  PythonRecord(nb::handle type, Values fields, SharedObject original);
  PythonRecord(const PythonRecord& form, Values fields);

  nb::object python(Converter& converter) const override;

  std::string type_name() const override { return type_name_; }
  std::optional<Values> parts() const override { return fields_; }
  std::vector<std::string> part_names() const override;
  Value with_parts(Values parts) const override { return script::make<PythonRecord>(*this, std::move(parts)); }
  void add_to_key(Key& key) const override { key.add(reinterpret_cast<uintptr_t>(type_)); }

 private:
  void check_change() const override;

  PyObject* type_;  ///< tfc._nests keeps each such type alive.
  const char* type_name_;
  Values fields_;
};

/// Calls a function of Python's. It needs the GIL.
Value call_python(nb::handle function, const script::Call& call, Converter& converter);

}  // namespace tfc::python
