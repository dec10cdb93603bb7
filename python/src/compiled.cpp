#include "python/src/compiled.h"

#include "frontend/script/eval/jit_function.h"
#include "frontend/script/values/dict.h"
#include "python/src/handles.h"
#include "python/src/python_object.h"

namespace tfc::python {
namespace {

/// A method of a Python object, as a script function. It holds no reference, so the object must outlive it.
class OwnerMethod final : public script::Object {
 public:
  OwnerMethod(nb::handle owner, const char* name) : owner_(owner), name_(name) {}

  std::string type_name() const override { return "function"; }
  bool is_callable() const override { return true; }

  Value call(const script::Call& call) const override {
    Value result;
    in_python([&] {
      Converter converter;
      result = call_python(owner_.attr(name_), call, converter);
    });
    return result;
  }

 private:
  nb::handle owner_;
  const char* name_;
};

PyObject* call_compiled(PyObject* self, PyObject* positional, PyObject* keywords) {
  return guarded([&] {
    if (!nb::inst_ready(self)) fail("this function was never initialised; make one with tfc.jit");
    const UserLine line;
    Converter converter;
    nb::tuple rearranged;
    if (keywords && PyDict_Size(keywords) > 0 && nb::inst_ptr<Compiled>(self)->is_prepared) {
      rearranged =
          nb::cast<nb::tuple>(nb::handle(self).attr("_by_position")(nb::handle(positional), nb::handle(keywords)));
      positional = rearranged[0].ptr();
      keywords = rearranged[1].ptr();
    }
    const script::Call call = converter.to_call(positional, keywords);
    Value result;
    {
      const WithoutGil unlocked;
      result = (*nb::inst_ptr<Compiled>(self))(call);
    }
    if (is_tracing()) converter.write_back_to_python();
    return converter.to_python(result);
  });
}

/// `declared` has for each of the call's values its spec or None, and whether it is an example.
void prepare_compiled(const Compiled& self, nb::handle positional, nb::handle keywords, nb::handle declared,
                      nb::handle sizes) {
  Converter converter;
  const script::Call call = converter.to_call(positional.ptr(), keywords.ptr());
  const Value declarations = to_value(declared);
  const Value size_ranges = to_value(sizes);
  in_tfc([&] {
    std::vector<script::JitFunction::Declared> arguments;
    for (const Value& pair : declarations.items()) {
      const Values parts = pair.items();
      arguments.push_back(
          {parts.at(0).is_none() ? std::nullopt : std::optional(spec_of(parts[0])), parts.at(1).truth()});
    }
    SizeRanges ranges;
    for (const auto& [name, range] : size_ranges.expect<script::Dict>("a dict of sizes").entries())
      ranges[name.text()] = script::size_range(name.text(), range);
    self.drop_dead_traces();
    self.jitted.as<script::JitFunction>()->prepare(call, arguments, ranges);
  });
  self.is_prepared = true;
}

}  // namespace

Spec spec_of(const Value& described) {
  const Values parts = described.items();
  Spec spec{parts.at(1).dtype(), {}, parts.at(0).text()};
  for (const Value& size : parts.at(2).items())
    spec.shape.push_back(size.is_text() ? Spec::Size(size.text()) : Spec::Size(size.integer()));
  return spec;
}

void Compiled::drop_dead_traces() const {
  if (has_dead_trace && has_dead_trace.exchange(false)) jitted.as<script::JitFunction>()->forget_traces();
}

Compiled::Compiled(nb::handle self)
    : jitted(script::make<script::JitFunction>(script::make<OwnerMethod>(self, "_trace"))),
      inlined(script::make<OwnerMethod>(self, "_inline")) {}

Value Compiled::operator()(const script::Call& call) const {
  if (is_tracing()) return inlined(call);
  drop_dead_traces();
  return jitted(call);
}

void bind_compiled(nb::module_& module) {
  static const PyType_Slot callable[] = {{Py_tp_call, reinterpret_cast<void*>(call_compiled)}, {}};
  nb::class_<Compiled>(module, "Compiled", nb::type_slots(callable))
      .def("__init__", [](nb::pointer_and_handle<Compiled> self) { new (self.p) Compiled(self.h); })
      .def("_prepare", prepare_compiled)
      .def("_note_dead_trace", [](const Compiled& self) { self.has_dead_trace = true; });
}

}  // namespace tfc::python
