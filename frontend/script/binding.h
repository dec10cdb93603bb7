#pragma once

// How C++ functions get their names in scripts. A file of bindings is a table, and a function that adds it:
//
//   const Binding table[] = {
//       {"flip(x, axis=None)", "Reverses these axes, or all.",
//        [](Args a) -> Value { return flip(a[0].tensor(), {a[1].axes()}); }},
//   };
//   void add_views(Library& library) { library.add("views", table); }

#include <unordered_map>

#include "frontend/script/value.h"

namespace tfc::script {

/// One value for each parameter, in the signature's order, with defaults filled in.
using Args = const Values&;

struct Binding {
  /// As in Python, with `*`, `*rest` (a tuple) and `**rest` (a dict). A default is None, True, False, a number, a dtype
  /// or a "string".
  const char* signature;
  const char* help;  ///< One line.
  Value (*call)(Args);

  std::string_view name() const;
  bool is_named(std::string_view name) const;
};

/// The `call` of a function of one, two or three tensors.
template <Tensor (*F)(const Operand&)>
Value unary(Args a) {
  return F(a[0].tensor());
}
template <Tensor (*F)(const Operand&, const Operand&)>
Value binary(Args a) {
  return F(a[0].tensor(), a[1].tensor());
}
template <Tensor (*F)(const Operand&, const Operand&, const Operand&)>
Value ternary(Args a) {
  return F(a[0].tensor(), a[1].tensor(), a[2].tensor());
}

/// A Binding as a value, and for a method with its object.
class Builtin final : public Object {
 public:
  Builtin(const Binding& binding, std::string_view group, std::optional<Value> self = {})
      : binding_(binding), group_(group), self_(std::move(self)) {}

  std::string_view name() const { return binding_.name(); }
  /// "elementwise" for every function that maps elements one by one.
  std::string_view group() const { return group_; }
  /// The same function as a method of `self`.
  Value bound_to(const Value& self) const { return make<Builtin>(binding_, group_, self); }
  /// The values that the Binding's `call` would get.
  Values bind(const Call& call) const;
  /// Calls it with such values, which no object intercepts.
  Value call_bound(Args arguments) const;

  std::string type_name() const override { return "function"; }
  std::string repr() const override;
  std::string help() const override;
  bool is_callable() const override { return true; }
  Value call(const Call& call) const override;

 private:
  const Binding& binding_;
  std::string_view group_;
  std::optional<Value> self_;
};

/// The names that need no import.
class Library {
 public:
  /// The group's name and the table must outlive the library. A later name replaces an earlier one.
  void add(std::string_view group, std::span<const Binding> table);
  void add_constant(std::string_view name, Value value);

  const Value* find(std::string_view name) const;
  /// In alphabetical order.
  std::vector<std::string> names() const;

 private:
  std::unordered_map<std::string_view, Value> entries_;
};

/// Python's builtins and the whole DSL.
const Library& core_library();

}  // namespace tfc::script
