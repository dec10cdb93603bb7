#include "python/src/compiled.h"

#include "frontend/script/eval/jit_function.h"
#include "python/src/handles.h"
#include "python/src/python_object.h"

namespace tfc::python {
namespace {

/// A method of an object that outlives it.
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

}  // namespace

Compiled::Compiled(nb::handle self)
    : jitted(script::make<script::JitFunction>(script::make<OwnerMethod>(self, "_trace"))),
      inlined(script::make<OwnerMethod>(self, "_inline")) {}

Value Compiled::operator()(const script::Call& call) const {
  if (is_tracing()) return inlined(call);
  if (has_dead_trace && has_dead_trace.exchange(false)) jitted.as<script::JitFunction>()->forget_traces();
  return jitted(call);
}

void bind_compiled(nb::module_& module) {
  static const PyType_Slot callable[] = {{Py_tp_call, reinterpret_cast<void*>(call_compiled)}, {}};
  nb::class_<Compiled>(module, "Compiled", nb::type_slots(callable))
      .def("__init__", [](nb::pointer_and_handle<Compiled> self) { new (self.p) Compiled(self.h); })
      .def("_note_dead_trace", [](const Compiled& self) { self.has_dead_trace = true; });
}

}  // namespace tfc::python
