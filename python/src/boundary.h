#pragma once

// The extension module `tfc._core`. It turns Python's objects into the script language's values and back, so that
// Python calls the rows of bindings/ and the script evaluator just as a script does. This header has what each crossing
// between the two needs: the GIL, the user's line, Ctrl-C and exceptions.
//
// This folder is at the top of the layers. It may use bindings/, frontend/, compiler/, runtime/ and stdlib's public
// headers, and no other C++ uses it.

#include <nanobind/nanobind.h>

#include "frontend/script/values/value.h"
#include "runtime/support/interrupt.h"

namespace tfc::python {

namespace nb = nanobind;
using script::Value;
using script::Values;

/// A function of the package's own Python code: `helper("_nests", "static_key")`.
nb::object helper(const char* module, const char* name);

/// While it lives, errors and traced ops belong to the innermost line of Python outside the package.
class UserLine {
 public:
  UserLine();

 private:
  CallSite standard_floats_{{}};
  CallSite line_;
};

/// While it lives, other Python threads run, and Ctrl-C stops this one at the next round of a loop.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  rt::InterruptPoll poll_;
  PyThreadState* thread_;
};

/// While it lives, this thread has the GIL.
class WithGil {
 public:
  WithGil();
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_{};
};

/// Runs tfc's own code, which may compile or wait, at the user's line.
template <class F>
auto in_tfc(F work) {
  const UserLine line;
  const WithoutGil unlocked;
  return work();
}

/// A reference that may be dropped on any thread, with the GIL or without.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject shared(nb::handle object);

/// A tfc.Error that Python code raised, on its way back to Python through code that may catch an Error.
class RaisedError : public Error {
 public:
  RaisedError(const std::string& message, nb::python_error raised) : Error(message), raised(std::move(raised)) {}

  nb::python_error raised;
};

/// Runs Python code on behalf of tfc's, with the GIL.
void in_python(FunctionRef<void()> work);

/// Makes the exception that is being handled Python's. `kind` names the class in tfc._errors for a plain Error.
void set_python_error(const char* kind = "Error");

/// For a slot of a Python type, which must not throw.
template <class F>
PyObject* guarded(F work) try {
  return work().release().ptr();
} catch (...) {
  set_python_error();
  return nullptr;
}

/// Runs `work`, and turns an Error from it into the class `kind` of tfc._errors. Python's protocols need certain
/// classes: `hasattr`, for one, catches only an AttributeError.
template <class F>
auto failing_as(const char* kind, F work) try {
  return work();
} catch (const Error&) {
  set_python_error(kind);
  throw nb::python_error();
}

void bind_errors(nb::module_& module);
void bind_objects(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_compiled(nb::module_& module);
void bind_scripts(nb::module_& module);
void bind_export(nb::module_& module);
void bind_torch(nb::module_& module);
void bind_shapes(nb::module_& module);

}  // namespace tfc::python
