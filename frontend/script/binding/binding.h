#pragma once

// This folder lets scripts call C++ functions: it matches arguments with parameters, and converts them. It is a part of
// the script language, and may use what frontend/script/session.h says.
//
// A file of bindings/ is a table with a *row* for each function, and a function that adds the table to the library:
//
//   const Binding table[] = {
//       {"flip(x, axis=None)", "Reverses these axes, or all.",
//        [](const Tensor& x, const Axes& axis) { return flip(x, {axis}); }},
//   };
//   void add_views(Library& library) { library.add("views", table); }

#include <unordered_map>

#include "frontend/script/binding/body.h"

namespace tfc::script {

/// What a function does when one of its arguments is a jagged tensor. bindings/jagged_rules.h has the usual ones.
using JaggedRule = Value (*)(const Builtin& dense, Values arguments);

struct Binding {
  /// As in Python, with `*`, `*rest` (a tuple) and `**rest` (a dict). A default is None, True, False, a number, a dtype
  /// or a "string". Types come from the body. Where those say too little, write others here, which may hold no comma:
  /// "grad(f: Function, argnums: Integers=0) -> Function".
  const char* signature;
  const char* help;  ///< One line.
  Body call;
  /// Without one, the body gets the jagged tensor, and refuses it unless it takes one.
  JaggedRule on_jagged = nullptr;

  std::string_view name() const;
  bool is_named(std::string_view name) const;
  /// The signature as Python would write it, with every type.
  std::string typed_signature() const;
};

/// The bodies of functions of one, two or three tensors.
template <Tensor (*F)(const Operand&)>
Tensor unary(const Tensor& x) {
  return F(x);
}
template <Tensor (*F)(const Operand&, const Operand&)>
Tensor binary(const Tensor& a, const Tensor& b) {
  return F(a, b);
}
template <Tensor (*F)(const Operand&, const Operand&, const Operand&)>
Tensor ternary(const Tensor& a, const Tensor& b, const Tensor& c) {
  return F(a, b, c);
}

/// A Binding as a script value. For a method, it also holds the object that is passed as `self`.
class Builtin final : public Object {
 public:
  Builtin(const Binding& binding, std::string_view group, std::optional<Value> self = {}, JaggedRule usual = nullptr)
      : binding_(binding),
        group_(group),
        self_(std::move(self)),
        on_jagged_(binding.on_jagged ? binding.on_jagged : usual) {}

  const Binding& binding() const { return binding_; }
  std::string_view name() const { return binding_.name(); }
  /// "elementwise" for every function that maps elements one by one.
  std::string_view group() const { return group_; }
  /// The same function as a method of `self`.
  Value bound_to(const Value& self) const { return make<Builtin>(binding_, group_, self, on_jagged_); }
  /// One value for each parameter, as the Binding's `call` takes them.
  Values bind(const Call& call) const;
  /// Calls the body with the values that `bind` gives. It applies no jagged rule.
  Value call_bound(Args arguments) const;

  /// The position of a parameter among the values that `bind` gives.
  size_t position_of(std::string_view parameter) const;

  std::string type_name() const override { return "function"; }
  std::optional<DType> as_dtype() const override;
  std::string repr() const override;
  std::string help() const override;
  bool is_callable() const override { return true; }
  Value call(const Call& call) const override;

 private:
  const Binding& binding_;
  std::string_view group_;
  std::optional<Value> self_;
  JaggedRule on_jagged_;
};

/// The names that need no import.
class Library {
 public:
  /// The group's name and the table must outlive the library. A later name replaces an earlier one. `usual` serves the
  /// rows that have no jagged rule of their own.
  void add(std::string_view group, std::span<const Binding> table, JaggedRule usual = nullptr);
  /// Adds rows whose names have a prefix, as in `linalg.solve`. Several tables may share one.
  void add_namespace(std::string_view name, std::span<const Binding> table);
  void add_constant(std::string_view name, Value value);

  const Value* find(std::string_view name) const;
  /// In alphabetical order.
  std::vector<std::string> names() const;

 private:
  std::unordered_map<std::string_view, Value> entries_;
};

/// `linalg`, `fft` and so on.
class Namespace final : public Object {
 public:
  explicit Namespace(std::string_view name) : name_(name) {}

  std::string type_name() const override { return fmt::format("the namespace {}", name_); }
  std::string help() const override;
  std::optional<Value> attribute(std::string_view name) const override;
  std::vector<std::string> attribute_names() const override { return members.names(); }

  Library members;

 private:
  std::string_view name_;
};

/// Python's builtins and the whole table of bindings/, which defines it.
const Library& standard_library();

}  // namespace tfc::script
