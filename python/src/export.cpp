// Checking arguments against annotations, and compiling ahead of time.

#include "tfc/export.h"

#include <nanobind/stl/string.h>

#include "bindings/state.h"
#include "frontend/script/eval/jit_function.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/nest.h"
#include "python/src/compiled.h"
#include "python/src/convert.h"

namespace tfc::python {
namespace {

using namespace script;

nb::object conformed(nb::handle arguments, nb::handle described) {
  const Value given = to_value(arguments);
  std::vector<std::optional<Spec>> specs;
  for (const Value& spec : to_value(described).items()) specs.emplace_back(spec_of(spec));
  return to_python(in_tfc([&] {
    Tensors tensors = given.tensors();
    detail::conform(tensors, specs);
    return tensors;
  }));
}

/// The Entry that Python describes as (name, specs, function of those arguments, file, line).
Entry entry_of(const Value& described) {
  const Values parts = described.items();
  Entry entry{.name = parts.at(0).text(), .where = {intern(parts.at(3).text()), parts.at(4).small_integer()}};
  for (const Value& spec : parts[1].items()) entry.arguments.push_back(spec_of(spec));
  entry.body = [function = parts[2]](const Tensors& traced) {
    return flatten(function(values_of(traced)), all_leaves);
  };
  return entry;
}

/// `roots` is a dict of the values whose variables get names.
CompileOptions options_of(const std::string& target, const Value& sizes, const Value& roots) {
  CompileOptions options{target};
  for (const auto& [name, size] : sizes.expect<Dict>("a dict of sizes").entries()) {
    if (size.is_sequence()) {
      options.ranges[name.text()] = size_range(name.text(), size);
    } else {
      options.sizes[name.text()] = size.integer();
    }
  }
  NamedValues named;
  for (const auto& [name, value] : roots.expect<Dict>("a dict").entries()) named.emplace_back(name.text(), value);
  options.state = named_variables(std::move(named));
  return options;
}

void save_entries(const std::string& path, nb::handle entries, const std::string& target, nb::handle sizes,
                  nb::handle roots, const std::string& weights) {
  const Value given_entries = to_value(entries);
  const Value given_sizes = to_value(sizes);
  const Value given_roots = to_value(roots);
  in_tfc([&] {
    std::vector<Entry> all;
    for (const Value& entry : given_entries.items()) all.push_back(entry_of(entry));
    CompileOptions options = options_of(target, given_sizes, given_roots);
    options.weights = weights;
    save_compiled(path, all, options, {});
  });
}

std::string emit_entry(nb::handle entry, const std::string& form, const std::string& target, nb::handle sizes,
                       nb::handle roots) {
  const Value given_entry = to_value(entry);
  const Value given_sizes = to_value(sizes);
  const Value given_roots = to_value(roots);
  return in_tfc([&] {
    const CompileOptions options = options_of(target, given_sizes, given_roots);
    if (form == "explain") return explain(entry_of(given_entry), options, {});
    return emit(entry_of(given_entry), form, options, {});
  });
}

}  // namespace

void bind_export(nb::module_& module) {
  module.def("conform", conformed);
  module.def("save_compiled", save_entries);
  module.def("emit", emit_entry);
}

}  // namespace tfc::python
