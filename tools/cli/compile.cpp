// `tfc compile` and `tfc explain`: a script's annotated functions as Entries.

#include <filesystem>

#include "bindings/state.h"
#include "frontend/script/binding/binding.h"
#include "frontend/script/eval/jit_function.h"
#include "frontend/script/session.h"
#include "frontend/script/values/nest.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/files/disk.h"
#include "tfc/distributed.h"
#include "tfc/export.h"
#include "tools/cli/commands.h"

namespace tfc::cli {
namespace {

using namespace script;

const Closure* closure_of(const Value& function) {
  const JitFunction* jitted = function.as<JitFunction>();
  return jitted ? jitted->closure() : function.as<Closure>();
}

/// The first parameter that has neither a type nor a default.
const Signature::Parameter* untyped_parameter(const Closure& function) {
  for (size_t i = 0; i < function.annotations().size(); ++i) {
    const Signature::Parameter& parameter = function.signature().parameters[i];
    if (!function.annotations()[i].spec && !parameter.default_value) return &parameter;
  }
  return nullptr;
}

Entry entry_of(const Session& session, const std::string& name) {
  const Value value = session.get(name);
  const Closure* function = closure_of(value);
  if (!function) fail("an entry is a function that the script defines, but '{}' is {}", name, summary(value));
  if (const Signature::Parameter* untyped = untyped_parameter(*function))
    throw Error(fmt::format("to be compiled, {} needs a type for '{}', as in '{}: f32[n, 3]', or a default", name,
                            untyped->name, untyped->name),
                function->where());
  Entry entry{.name = name, .where = function->where()};
  for (const Closure::Annotation& annotation : function->annotations())
    if (annotation.spec) entry.arguments.push_back(*annotation.spec);
  entry.body = [value, function](const Tensors& traced) {
    Values arguments;
    auto next = traced.begin();
    for (size_t i = 0; i < function->annotations().size(); ++i)
      arguments.push_back(function->annotations()[i].spec ? Value(*next++)
                                                          : *function->signature().parameters[i].default_value);
    const CallSite at(function->where(), CallSite::Override());
    return flatten(function->call_bound(arguments), all_leaves);
  };
  return entry;
}

/// With no names, the `jit` functions whose parameters all have types.
std::vector<Entry> entries_of(const Session& session, const CompileRequest& request) {
  std::vector<Entry> entries;
  for (const std::string& name : request.entries) entries.push_back(entry_of(session, name));
  if (request.entries.empty()) {
    for (const std::string& name : session.own_names()) {
      const JitFunction* function = session.get(name).as<JitFunction>();
      if (function && function->closure() && !untyped_parameter(*function->closure()))
        entries.push_back(entry_of(session, name));
    }
  }
  if (entries.empty())
    fail("'{}' has no @jit function with a type for each parameter, as in 'def f(x: f32[n, 3])'", request.file);
  return entries;
}

std::map<std::string, Variable> state_of(const Session& session) {
  NamedValues roots;
  for (const std::string& name : session.own_names()) roots.emplace_back(name, session.get(name));
  return named_variables(std::move(roots));
}

std::string default_target(const std::string& form) { return form == "cuda" || form == "ptx" ? "cuda" : "cpu"; }

void write_output(const Session& session, const CompileRequest& request) {
  const std::vector<Entry> entries = entries_of(session, request);
  CompileOptions options{.target = request.target.empty() ? default_target(request.form) : request.target,
                         .sizes = request.sizes,
                         .state = state_of(session),
                         .weights = request.weights};
  for (const auto& [name, ends] : request.ranges) options.ranges[name] = {ends.first, ends.second};
  if (request.form == "object") {
    const std::string usual = std::filesystem::path(request.file).filename().replace_extension(".o");
    return save_compiled(request.output.empty() ? usual : request.output, entries, options, {});
  }
  if (entries.size() > 1 && !(request.sizes.empty() && request.ranges.empty()))
    fail("sizes belong to one function; choose it with --entry");
  std::string text;
  for (const Entry& entry : entries) {
    text += text.empty() ? "" : "\n";
    text += request.form == "explain" ? explain(entry, options, {}) : emit(entry, request.form, options, {});
  }
  if (!request.output.empty()) return files::save_file(request.output, text);
  fmt::print("{}", text);
}

/// An absolute path, as a rule of a Makefile spells it.
std::string make_word(const std::string& path) {
  std::string word;
  for (const char c : std::filesystem::absolute(path).string()) {
    if (c == ' ' || c == '#') word += '\\';
    if (c == '$') word += '$';
    word += c;
  }
  return word;
}

void write_depfile(const Session& session, const CompileRequest& request) {
  std::string rule = make_word(request.output) + ": " + make_word(request.file);
  for (const std::string& path : session.imported_paths()) rule += " " + make_word(path);
  files::save_file(request.depfile, rule + "\n");
}

}  // namespace

void compile_script(const CompileRequest& request) {
  distributed::assume_size(request.ranks);
  Session session(standard_library());
  session.load(request.file);
  write_output(session, request);
  // Last, since a function may import a script while it is traced.
  if (!request.depfile.empty()) write_depfile(session, request);
}

std::string inspect_call(const Value& function, const std::string& form) {
  const Entry entry{"the expression", {}, [&](const Tensors&) { return flatten(function(Values()), all_leaves); }};
  const Device device = default_device();
  CompileOptions options{default_target(form)};
  if (device.kind == Device::Kind::cuda && form != "llvm" && form != "asm")
    options.target = fmt::format("cuda:sm_{}", rt::gpu_properties(device.index).architecture);
  return form == "explain" ? explain(entry, options, {}) : emit(entry, form, options, {});
}

}  // namespace tfc::cli
