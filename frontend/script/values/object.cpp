// What an object does unless its type says otherwise.

#include <atomic>

#include "frontend/script/binding/binding.h"

namespace tfc::script {

Serial next_serial() {
  static std::atomic<Serial> serial{0};
  return ++serial;
}

Call Call::with_values(const Values& values) const {
  Call changed = *this;
  auto next = values.begin();
  for (Value& value : changed.positional) value = *next++;
  for (auto& [keyword, value] : changed.keywords) value = *next++;
  return changed;
}

Mismatch::Mismatch(const Value& value, std::string wanted)
    : WrongArguments(fmt::format("expected {}, but got {}", wanted, summary(value))),
      value(&value),
      wanted(std::move(wanted)) {}

std::string summary(const Value& value) {
  if (value.is_traced() && value.tensor().is_weak()) return "a traced number";
  if (value.is_tensor()) return (value.is_traced() ? "a traced " : "") + describe(value.tensor());
  constexpr size_t long_text_bytes = 40;
  if (!value.object() || (value.is_text() && value.text().size() < long_text_bytes)) return value.repr();
  const std::string type = value.type_name();
  return (std::string_view("aeiou").find(type[0]) == std::string::npos ? "a " : "an ") + type;
}

Object::Object() : serial_(next_serial()) {}

std::string Object::repr() const { return fmt::format("<{}>", type_name()); }

std::string Object::help() const {
  std::string text = type_name();
  for (const std::string& name : attribute_names()) text += "\n  ." + name;
  for (const Binding& method : methods())
    text += fmt::format("\n  .{}\n      {}", method.typed_signature(), method.help);
  return text;
}

std::optional<Value> Object::attribute(std::string_view) const { return {}; }

void Object::set_attribute(std::string_view name, const Value&) {
  fail("'{}' of a {} cannot be assigned", name, type_name());
}

std::span<const Binding> Object::methods() const { return {}; }

Value Object::call(const Call&) const { fail("a {} cannot be called", type_name()); }

Value Object::length() const { fail("a {} has no length", type_name()); }

void Object::each(FunctionRef<bool(const Value&)>) const { fail("a {} cannot be iterated over", type_name()); }

Value Object::item(const Value&) const { fail("a {} cannot be indexed", type_name()); }

void Object::set_item(const Value&, const Value&) { fail("the items of a {} cannot be assigned", type_name()); }

void Object::enter(FunctionRef<void(const Value&)>) const {
  fail("'with' needs a kernel or a region, but got a {}", type_name());
}

std::optional<Values> Object::parts() const { return {}; }

Value Object::with_parts(Values) const { fail("a {} has no parts", type_name()); }

void Object::add_to_key(Key& key) const { key.add(serial_); }

std::optional<Value> Object::operate(Operator, const Value&, const Value&) const { return {}; }

}  // namespace tfc::script
