#include "frontend/script/binding.h"

#include <algorithm>
#include <cstring>

#include "frontend/script/bindings/groups.h"
#include "frontend/script/signature.h"
#include "runtime/per_thread.h"

namespace tfc::script {
namespace {

/// Read at the first call, which keeps the start of a script quick.
const Signature& signature_of(const Binding& binding) {
  auto& known = rt::per_thread<std::unordered_map<const Binding*, Signature>>();
  const auto found = known.find(&binding);
  return found != known.end() ? found->second : known[&binding] = Signature::parse(binding.signature);
}

}  // namespace

std::string_view Binding::name() const {
  const std::string_view text = signature;
  return text.substr(0, text.find('('));
}

bool Binding::is_named(std::string_view name) const {
  return std::strncmp(signature, name.data(), name.size()) == 0 && name == this->name();
}

Values Builtin::bind(const Call& call) const { return signature_of(binding_).bind(call, self_ ? &*self_ : nullptr); }

Value Builtin::call_bound(Args arguments) const {
  try {
    return binding_.call(arguments);
  } catch (const Mismatch& mismatch) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (mismatch.value != &arguments[i]) continue;
      fail("{} needs {} for '{}', but got {}", name(), mismatch.wanted, signature_of(binding_).parameters[i].name,
           summary(arguments[i]));
    }
    throw Error(mismatch.message(), mismatch.where());
  }
}

Value Builtin::call(const Call& call) const {
  if (!self_) {
    for (const Value& argument : call.positional) {
      if (!argument.object()) continue;
      if (std::optional<Value> result = argument.object()->intercept(*this, call)) return std::move(*result);
    }
    if (signature_of(binding_).is_filled_by(call)) return call_bound(call.positional);
  }
  return call_bound(bind(call));
}

std::string Builtin::repr() const { return fmt::format("<function {}>", name()); }

std::string Builtin::help() const { return fmt::format("{}\n    {}", binding_.signature, binding_.help); }

void Library::add(std::string_view group, std::span<const Binding> table) {
  for (const Binding& binding : table) entries_[binding.name()] = make<Builtin>(binding, group);
}

void Library::add_constant(std::string_view name, Value value) { entries_[name] = std::move(value); }

const Value* Library::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string> Library::names() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : entries_) names.emplace_back(name);
  std::ranges::sort(names);
  return names;
}

const Library& core_library() {
  static const Library library = [] {
    Library all;
    for (const auto add : {add_python, add_testing, add_creation, add_elementwise, add_views, add_indexing,
                           add_reductions, add_transforms, add_control_flow, add_kernels, add_files, add_system})
      add(all);
    return all;
  }();
  return library;
}

}  // namespace tfc::script
