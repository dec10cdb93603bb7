#pragma once

// A *nest* is tensors in tuples, lists, dicts and other objects with parts, like a pytree in JAX. It splits into a flat
// list of *leaves*, and a *form*, which is all the rest: {"w": x, "act": "relu"} has the leaves [x] and the form
// {"w": ?, "act": "relu"}.

#include "frontend/script/values/value.h"

namespace tfc::script {

/// What counts as a leaf besides tensors. All else belongs to the form.
struct LeafKinds {
  bool numbers = false;
  bool bools = false;
  bool variables = false;  ///< Stand for what they hold.
};
inline constexpr LeafKinds argument_leaves{.numbers = true};
inline constexpr LeafKinds result_leaves{.variables = true};
inline constexpr LeafKinds carried_leaves{.numbers = true, .bools = true};
inline constexpr LeafKinds value_leaves{.numbers = true, .variables = true};
inline constexpr LeafKinds all_leaves{.numbers = true, .bools = true, .variables = true};

/// The parts of an object that has any, or else nothing.
std::optional<Values> parts_of(const Value& value);

/// Appends the leaves to `leaves`, and the form to `key`.
void flatten(const Value& nest, LeafKinds kinds, Key& key, Tensors& leaves);
Tensors flatten(const Value& nest, LeafKinds kinds = value_leaves);

/// The same form with other leaves. It takes as many as it needs from the front.
Value unflatten(const Value& nest, std::span<const Tensor> leaves, LeafKinds kinds = value_leaves);

/// `nest` with the entries of its dicts in the order that `model` has them, so that their leaves pair up by key.
Value in_order_of(const Value& model, const Value& nest);

/// Visits, in order, everything in the nest that has no parts.
void each_leaf(const Value& nest, FunctionRef<void(const Value&)> visit);

/// Visits what lists, tuples and dicts hold, each with its path of keys and positions, as in "layers.0.weight".
void each_with_path(const Value& nest, FunctionRef<void(const std::string&, const Value&)> visit,
                    const std::string& path = "");

/// Equal for nests of the same form.
std::string form_of(const Value& nest, LeafKinds kinds);

/// A function from flat tensors to flat tensors, made of a script's function on nests.
class FlatCall {
 public:
  FlatCall(Value function, Values arguments);

  /// The leaves of the arguments, and for each of them the argument that it is part of.
  const Tensors& leaves() const { return leaves_; }
  const std::vector<int>& owners() const { return owners_; }

  Tensors operator()(const Tensors& leaves);

  /// These put leaves into the form of the arguments, as a tuple, and into that of the last result.
  Value arguments_with(std::span<const Tensor> leaves) const { return unflatten(arguments_, leaves); }
  Value result_with(std::span<const Tensor> leaves) const { return unflatten(result_, leaves); }
  size_t result_count() const { return result_count_; }

 private:
  Value function_;
  Value arguments_;
  Value result_;
  size_t result_count_ = 0;
  Tensors leaves_;
  std::vector<int> owners_;
};

}  // namespace tfc::script
