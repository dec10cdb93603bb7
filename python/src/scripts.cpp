// `@tfc.script` and `tfc.load_script`: the script evaluator on behalf of Python.

#include <nanobind/stl/string.h>

#include <algorithm>
#include <mutex>

#include "frontend/script/eval/evaluator.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"
#include "python/src/convert.h"
#include "python/src/python_object.h"

namespace tfc::python {
namespace {

using namespace script;

/// A session that is never destroyed, like an imported module: functions and traces may refer to it at any later time.
Session& lasting_session(const std::vector<std::string>& arguments = {}) {
  static auto& all = *new std::vector<std::unique_ptr<Session>>;
  return *all.emplace_back(std::make_unique<Session>(standard_library(), arguments));
}

Session& python_session() {
  static Session& session = lasting_session();
  session.is_python = true;
  return session;
}

/// `zip` inside `@tfc.script`. The script's own keeps the items of lists without copying them, but it reads each
/// argument to its end first. So Python's serves when an argument is an object of Python's, which may be endless.
class Zip final : public Object {
 public:
  std::string type_name() const override { return "function"; }
  bool is_callable() const override { return true; }

  Value call(const Call& call) const override {
    const auto is_pythons = [](const Value& x) { return x.as<PythonObject>() != nullptr; };
    const bool is_plain = call.keywords.empty() && std::ranges::none_of(call.positional, is_pythons);
    return (is_plain ? *standard_library().find("zip") : pythons_)(call);
  }

 private:
  Value pythons_ = make<PythonObject>(nb::builtins()["zip"]);
};

/// The source of one Python function, which the evaluator runs in place of Python.
class ScriptFunction {
 public:
  /// `text` is a script that defines the function, with each line where it stands in `file`.
  ScriptFunction(const std::string& file, const std::string& text, const std::string& name)
      : source_{intern(file), with_plain_lines(text), true}, tree_(parse(source_)), name_(intern(name)) {}

  /// `outer` has the values of the names that it takes from around it.
  nb::object call(const nb::dict& outer, const nb::tuple& arguments) const {
    const UserLine line;
    const auto scope = std::make_shared<Scope>(python_session());
    Evaluator(tree_, scope, nullptr).run_script();
    const Value function = scope->read(name_);
    scope->clear();

    Converter converter;
    scope->declare(intern("zip")).set(make<Zip>());
    for (const auto [name, value] : outer) scope->declare(intern(nb::str(name).c_str())).set(converter.to_value(value));
    const Call call = converter.to_call(arguments, {});
    const Value result = in_tfc([&] { return function(call); });
    converter.write_back_to_python();
    return converter.to_python(result);
  }

 private:
  Source source_;
  std::shared_ptr<const SyntaxTree> tree_;
  Symbol name_;
};

/// Lets only one thread at a time run the code of a loaded script.
using ScriptLock = std::shared_ptr<std::recursive_mutex>;

class LockedFunction final : public Object {
 public:
  LockedFunction(Value function, ScriptLock lock) : function_(std::move(function)), lock_(std::move(lock)) {}

  std::string type_name() const override { return "function"; }
  std::string repr() const override { return function_.repr(); }
  std::string help() const override { return function_.object()->help(); }
  void add_to_key(Key& key) const override { function_.object()->add_to_key(key); }
  bool is_callable() const override { return true; }

  Value call(const Call& call) const override {
    const std::lock_guard guard(*lock_);
    return function_(call);
  }

 private:
  Value function_;
  ScriptLock lock_;
};

class LoadedScript final : public Object {
 public:
  LoadedScript(Session& session, std::string path) : session_(session), path_(std::move(path)) {}

  std::string type_name() const override { return "script"; }
  std::string repr() const override { return fmt::format("<script '{}'>", path_); }

  std::vector<std::string> attribute_names() const override {
    const std::lock_guard guard(*lock_);
    return session_.own_names();
  }

  std::optional<Value> attribute(std::string_view name) const override {
    const std::lock_guard guard(*lock_);
    const Slot* slot = session_.main_scope().find(intern(name));
    if (!slot || !slot->value) return {};
    const Value value = session_.get(name);
    return value.object() && value.is_callable() ? make<LockedFunction>(value, lock_) : value;
  }

  void set_attribute(std::string_view name, const Value& value) override {
    const std::lock_guard guard(*lock_);
    session_.main_scope().declare(intern(name)).set(value);
  }

 private:
  Session& session_;
  std::string path_;
  ScriptLock lock_ = std::make_shared<std::recursive_mutex>();
};

nb::object load_script(const std::string& path, const nb::list& words) {
  std::vector<std::string> arguments;
  for (const nb::handle word : words) arguments.push_back(nb::cast<std::string>(word));
  Session& session = lasting_session(arguments);
  in_tfc([&] { outside_trace([&] { session.load(path); }); });
  return to_python(make<LoadedScript>(session, path));
}

}  // namespace

void bind_scripts(nb::module_& module) {
  nb::class_<ScriptFunction>(module, "ScriptFunction")
      .def(nb::init<const std::string&, const std::string&, const std::string&>())
      .def("__call__", &ScriptFunction::call);
  module.def("add_source", [](const std::string& file, const std::string& text) { add_source(file, text); });
  module.def("load_script", load_script);
}

}  // namespace tfc::python
