// `f.prepare(n=[1, 64])` in scripts: which keywords are ranges, and which arguments have examples.

#include <algorithm>

#include "frontend/script/binding/binding.h"
#include "frontend/script/eval/jit_function.h"
#include "frontend/script/values/dict.h"

namespace tfc::script {
namespace {

bool is_integer_spec(const Spec& spec) { return spec.shape.empty() && is_integer(spec.dtype); }

/// Whether the keyword gives an example for a parameter, rather than a range. A name that is both a size's and a
/// parameter's gives a range, and so does that of an integer parameter.
bool names_example(const Closure& function, const std::string& keyword) {
  bool is_parameter = false;
  for (size_t i = 0; i < function.annotations().size(); ++i) {
    const std::optional<Spec>& spec = function.annotations()[i].spec;
    if (spec && std::ranges::count(spec->shape, keyword, &Spec::Size::name) > 0) return false;
    if (function.signature().parameters[i].name == keyword) is_parameter = !spec || !is_integer_spec(*spec);
  }
  return is_parameter;
}

/// Completes the call with a stand-in for each annotated parameter that it lacks.
std::vector<JitFunction::Declared> declare_parameters(const Closure& function, const SizeRanges& ranges, Call& call) {
  using Kind = Signature::Parameter::Kind;
  std::vector<JitFunction::Declared> declared;
  for (size_t i = 0; i < function.annotations().size(); ++i) {
    const Signature::Parameter& parameter = function.signature().parameters[i];
    JitFunction::Declared& own = declared.emplace_back(JitFunction::Declared{function.annotations()[i].spec});
    const auto has_name = [&](const auto& keyword) { return keyword.first == parameter.name; };
    const bool is_given =
        (parameter.kind == Kind::plain && i < call.positional.size()) || std::ranges::any_of(call.keywords, has_name);
    const bool has_default =
        parameter.default_value || parameter.kind == Kind::rest || parameter.kind == Kind::keyword_rest;
    const bool has_range = own.spec && ranges.contains(parameter.name);
    if (is_given || (has_default && !has_range)) continue;
    if (!own.spec)
      fail("to be prepared, {} needs an example of '{}', or a type for it, as in '{}: f32[n, 3]'",
           function.signature().name, parameter.name, parameter.name);
    own.has_example = false;
    call.keywords.emplace_back(parameter.name, 0);
  }
  return declared;
}

void prepare_function(const Value& self, const Value& examples, const Value& keywords) {
  const JitFunction& function = *self.as<JitFunction>();
  const Closure* own = function.closure();
  Call call{examples.items()};
  SizeRanges ranges;
  for (const auto& [keyword, value] : keywords.as<Dict>()->entries()) {
    if (own && names_example(*own, keyword.text())) {
      call.keywords.emplace_back(keyword.text(), value);
    } else {
      ranges[keyword.text()] = size_range(keyword.text(), value);
    }
  }
  std::vector<JitFunction::Declared> declared;
  if (own) declared = declare_parameters(*own, ranges, call);
  function.prepare(call, declared, ranges);
}

const Binding jit_methods[] = {
    {"prepare(self, *examples, **sizes)",
     "Compiles for ranges of the named sizes, as in f.prepare(n=[1, 64]), so that no later call has to.",
     [](const Value& self, const Value& examples, const Value& sizes) { prepare_function(self, examples, sizes); }},
};

}  // namespace

std::span<const Binding> JitFunction::methods() const { return jit_methods; }

SizeRange size_range(const std::string& name, const Value& value) {
  if (value.is_integer()) return {value.integer(), value.integer()};
  const Values ends = value.is_sequence() ? value.items() : Values();
  if (ends.size() != 2 || !ends[0].is_integer() || !ends[1].is_integer())
    fail("the range of '{}' is its least and its greatest value, as in [1, 64], but got {}", name, summary(value));
  return {ends[0].integer(), ends[1].integer()};
}

}  // namespace tfc::script
