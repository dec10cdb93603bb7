#include "python/src/boundary.h"

#include <cxxabi.h>
#include <frameobject.h>
#include <nanobind/stl/string.h>
#include <unistd.h>

#include <chrono>
#include <unordered_map>

#include "frontend/script/syntax/source.h"

namespace tfc::python {
namespace {

std::string package_folder;

/// Once the interpreter is exiting, it ends a daemon thread that asks for the GIL by unwinding its stack, which aborts
/// the process at the first destructor or handler. Such a thread sleeps here until the process is gone.
[[gnu::noinline]] void sleeping_at_exit(FunctionRef<void()> uses_gil) {
  try {
    uses_gil();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// The interned path for a code object's file name, or null for a file of the package. The GIL guards the cache.
const char* user_file(PyObject* name) {
  static auto& known = *new std::unordered_map<PyObject*, const char*>;
  const auto [entry, is_new] = known.try_emplace(name);
  if (!is_new) return entry->second;
  Py_INCREF(name);  // So that its address never stands for another name.
  const auto path = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace"));
  const std::string_view text = path.c_str();
  entry->second = text.starts_with(package_folder) ? nullptr : intern(text);
  return entry->second;
}

Location user_location() {
  nb::object held = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (held.is_valid()) {
    auto* frame = reinterpret_cast<PyFrameObject*>(held.ptr());
    PyCodeObject* code = PyFrame_GetCode(frame);
    const char* file = user_file(code->co_filename);
    Py_DECREF(code);
    if (file) return {file, PyFrame_GetLineNumber(frame)};
    held = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
  }
  // Only the package's frames are open, as when PyTorch's own thread runs a backward pass.
  return CallSite::current();
}

/// Raises KeyboardInterrupt for Ctrl-C. A handler of the user's own runs once the call is over, since it may use the
/// variables that the call is writing.
void poll_for_interrupt() {
  using Clock = std::chrono::steady_clock;
  constexpr auto interval = std::chrono::milliseconds(50);
  thread_local Clock::time_point next;
  if (Clock::now() < next) return;
  const WithGil gil;
  next = Clock::now() + interval;
  if (!PyOS_InterruptOccurred()) return;
  if (nb::cast<bool>(helper("_errors", "has_default_interrupt_handler")())) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw nb::python_error();
  }
  PyErr_SetInterrupt();
}

/// Code that the evaluator runs has no frames of Python's, so its line is added to a traceback by hand.
bool is_in_script(Location where) { return where.column > 0; }

void raise_error(const Error& error, const char* kind) {
  const Location where = error.where();
  const auto decoded = [](const std::string& text) {
    return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  };
  const nb::object file = where ? decoded(where.file) : nb::none();
  const nb::object made = helper("_errors", kind)(decoded(script::show_error(error)), file, where.line);
  if (is_in_script(where)) helper("_errors", "raise_at")(made, file, where.line);
  PyErr_SetObject(made.type().ptr(), made.ptr());
}

}  // namespace

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_(fmt::format("tfc.{}", module).c_str()).attr(name);
}

UserLine::UserLine() : line_(user_location(), CallSite::Override()) {}

WithoutGil::WithoutGil() : poll_(poll_for_interrupt), thread_(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() {
  sleeping_at_exit([&] { PyEval_RestoreThread(thread_); });
}

WithGil::WithGil() {
  sleeping_at_exit([&] { state_ = PyGILState_Ensure(); });
}

SharedObject shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const WithGil gil;
            Py_DECREF(held);
          }};
}

void in_python(FunctionRef<void()> work) {
  const WithGil gil;
  const Location caller = CallSite::current();
  try {
    try {
      sleeping_at_exit(work);
    } catch (const nb::python_error& raised) {
      if (is_in_script(caller)) helper("_errors", "raise_at")(raised.value(), caller.file, caller.line);
      throw;
    }
  } catch (nb::python_error& raised) {
    if (!raised.matches(helper("_errors", "Error"))) throw;
    const std::string message = nb::str(raised.value()).c_str();
    throw RaisedError(message, std::move(raised));
  }
}

void set_python_error(const char* kind) try {
  try {
    throw;
  } catch (RaisedError& error) {
    error.raised.restore();
  } catch (const script::WrongArguments& error) {
    raise_error(error, "ArgumentError");
  } catch (const Error& error) {
    raise_error(error, kind);
  }
} catch (nb::python_error& raised) {
  raised.restore();
} catch (const std::bad_alloc&) {
  PyErr_NoMemory();
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_RuntimeError, error.what());
}

void bind_errors(nb::module_& module) {
  const std::string file = nb::cast<std::string>(nb::module_::import_("tfc._errors").attr("__file__"));
  package_folder = file.substr(0, file.rfind('/') + 1);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      set_python_error();
    }
  });
  module.def("fail", [](const std::string& message, const std::string& kind) {
    const UserLine line;
    failing_as(kind.c_str(), [&] { throw Error(message); });
  });
}

}  // namespace tfc::python
