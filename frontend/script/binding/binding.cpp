#include "frontend/script/binding/binding.h"

#include <algorithm>
#include <cstring>

#include "frontend/script/binding/signature.h"
#include "runtime/support/per_thread.h"

namespace tfc::script {
namespace {

/// A row's signature is parsed at its first call, which keeps the start of a script quick.
const Signature& signature_of(const Binding& binding) {
  auto& known = rt::per_thread<std::unordered_map<const Binding*, Signature>>();
  const auto found = known.find(&binding);
  if (found != known.end()) return found->second;
  Signature parsed = Signature::parse(binding.signature);
  const size_t type_count = binding.call.types().size();
  if (type_count > 0 && type_count != parsed.parameters.size() + 1)
    fail("the binding of {} names {} parameters, but its body has {}", parsed.name, parsed.parameters.size(),
         type_count - 1);
  return known.emplace(&binding, std::move(parsed)).first->second;
}

bool is_jagged_value(const Value& value) { return value.object() && value.object()->is_jagged(); }

bool has_jagged_argument(const Call& call) {
  return std::ranges::any_of(call.positional, is_jagged_value) ||
         std::ranges::any_of(call.keywords, is_jagged_value, &std::pair<std::string, Value>::second);
}

}  // namespace

std::string_view Binding::name() const {
  const std::string_view text = signature;
  return text.substr(0, text.find('('));
}

bool Binding::is_named(std::string_view name) const {
  // The first test turns most rows down without scanning their signatures.
  return std::strncmp(signature, name.data(), name.size()) == 0 && name == this->name();
}

std::string Binding::typed_signature() const {
  Signature typed = signature_of(*this);
  const std::span<const char* const> types = call.types();
  for (size_t i = 0; i < typed.parameters.size(); ++i)
    if (typed.parameters[i].type.empty()) typed.parameters[i].type = types.empty() ? "Any" : types[i];
  if (typed.result_type.empty()) typed.result_type = types.empty() ? "Any" : types.back();
  return typed.text();
}

Values Builtin::bind(const Call& call) const try {
  return signature_of(binding_).bind(call, self_ ? &*self_ : nullptr);
} catch (const Error& error) {
  throw WrongArguments(error.message(), error.where());
}

Value Builtin::call_bound(Args arguments) const {
  try {
    return binding_.call(arguments);
  } catch (const Mismatch& mismatch) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (mismatch.value != &arguments[i]) continue;
      throw WrongArguments(fmt::format("{} needs {} for '{}', but got {}", name(), mismatch.wanted,
                                       signature_of(binding_).parameters[i].name, summary(arguments[i])));
    }
    throw WrongArguments(mismatch.message(), mismatch.where());
  }
}

Value Builtin::call(const Call& call) const {
  if (on_jagged_ && ((self_ && is_jagged_value(*self_)) || has_jagged_argument(call)))
    return on_jagged_(*this, bind(call));
  if (!self_ && signature_of(binding_).is_filled_by(call)) return call_bound(call.positional);
  return call_bound(bind(call));
}

size_t Builtin::position_of(std::string_view parameter) const {
  const std::vector<Signature::Parameter>& all = signature_of(binding_).parameters;
  return std::ranges::find(all, parameter, &Signature::Parameter::name) - all.begin();
}

std::optional<DType> Builtin::as_dtype() const {
  if (name() == "float") return f64;
  if (name() == "complex") return c128;
  return name() == "int" ? std::optional(i64) : std::nullopt;
}

std::string Builtin::repr() const { return fmt::format("<function {}>", name()); }

std::string Builtin::help() const { return fmt::format("{}\n    {}", binding_.typed_signature(), binding_.help); }

void Library::add(std::string_view group, std::span<const Binding> table, JaggedRule usual) {
  for (const Binding& binding : table) entries_[binding.name()] = make<Builtin>(binding, group, std::nullopt, usual);
}

void Library::add_namespace(std::string_view name, std::span<const Binding> table) {
  const Value& space = entries_.try_emplace(name, make<Namespace>(name)).first->second;
  space.as<Namespace>()->members.add(name, table);
}

std::optional<Value> Namespace::attribute(std::string_view name) const {
  const Value* found = members.find(name);
  return found ? std::optional(*found) : std::nullopt;
}

std::string Namespace::help() const {
  std::string text(name_);
  for (const std::string& name : members.names())
    text += fmt::format("\n  {}.{}", name_, members.find(name)->object()->help());
  return text;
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

}  // namespace tfc::script
