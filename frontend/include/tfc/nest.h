#pragma once

// Arguments and results are nests: tensors and numbers in tuples, pairs, arrays, vectors, maps and optionals. A type of
// your own joins them with a member `template <class F> void fields(F&& f) { f(a); f(b); }`.

#include <array>
#include <map>
#include <string_view>
#include <tuple>

#include "tfc/variable.h"
#include "tfc/views.h"

namespace tfc {

/// The part of a call that is fixed while tracing. Calls with equal keys may share a trace.
class Key {
 public:
  Key() = default;
  template <class... Parts>
  Key(const char* name, const Parts&... parts) {
    add(name);
    (add(parts), ...);
  }

  template <class T>
    requires(Number<T> || std::is_enum_v<T>)
  void add(T part) {
    bytes_.append(reinterpret_cast<const char*>(&part), sizeof part);
  }
  void add(std::string_view part) {
    add(static_cast<uint32_t>(part.size()));
    bytes_ += part;
  }
  void add(const Axes& axes) { add(axes.list); }
  template <class T>
  void add(const std::optional<T>& part) {
    add(part.has_value());
    if (part) add(*part);
  }
  template <class T>
  void add(const std::vector<T>& parts) {
    add(static_cast<uint32_t>(parts.size()));
    for (const T& part : parts) add(part);
  }
  /// The variable itself, not what it holds.
  void add(const Variable& variable);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

namespace detail {

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept MapLike = requires { typename T::mapped_type; };
template <class T>
concept OptionalLike = requires(T t) { t.has_value(); };

/// Calls `leaf` on each tensor of the nest, and adds everything else about it to `key`.
template <class T, class Leaf>
void walk(T& nest, Key& key, Leaf& leaf) {
  using Plain = std::remove_const_t<T>;
  const auto child = [&](auto& part) { walk(part, key, leaf); };
  if constexpr (std::is_base_of_v<Tensor, Plain>) {
    leaf(nest);
  } else if constexpr (requires { const_cast<Plain&>(nest).fields(child); }) {
    const_cast<Plain&>(nest).fields(child);
  } else if constexpr (OptionalLike<Plain>) {
    key.add(nest.has_value());
    if (nest) child(*nest);
  } else if constexpr (TupleLike<Plain>) {
    std::apply([&](auto&... parts) { (child(parts), ...); }, nest);
  } else if constexpr (!std::is_convertible_v<Plain, std::string_view> && requires { nest.begin(); }) {
    key.add(static_cast<uint32_t>(nest.size()));
    for (auto& part : nest) child(part);
  } else {
    key.add(nest);
  }
}

}  // namespace detail

/// Appends the tensors of a nest to `leaves`, and all else about it, such as its lengths and strings, to `key`. Use it
/// to pass a nest through `fused` or `fused_many`, whose key must hold every host value that the body depends on. The
/// body gets its nest back from `with_leaves`.
template <class T>
void append_leaves(const T& nest, Key& key, Tensors& leaves) {
  auto leaf = [&](const Tensor& tensor) { leaves.push_back(tensor); };
  detail::walk(nest, key, leaf);
}

/// The tensors of a nest, in order.
template <class T>
Tensors leaves_of(const T& nest) {
  Key key;
  Tensors leaves;
  append_leaves(nest, key, leaves);
  return leaves;
}

/// The same nest with other tensors.
template <class T>
T with_leaves(T nest, std::span<const Tensor> leaves) {
  Key key;
  size_t next = 0;
  auto leaf = [&](Tensor& tensor) {
    if (next == leaves.size()) throw Error("a nest has more tensors than were given for it");
    tensor = leaves[next++];
  };
  detail::walk(nest, key, leaf);
  return nest;
}

namespace detail {

/// What an argument becomes on its way in: numbers and kinds of Tensor become plain Tensors, and text a string.
template <class T>
struct AsNest {
  using type = T;
};
template <class T>
  requires((Number<T> && !std::is_same_v<T, bool>) || std::is_base_of_v<Tensor, T>)
struct AsNest<T> {
  using type = Tensor;
};
template <>
struct AsNest<const char*> {
  using type = std::string;
};
template <class... T>
struct AsNest<std::tuple<T...>> {
  using type = std::tuple<typename AsNest<T>::type...>;
};
template <class T>
using NestOf = typename AsNest<std::decay_t<T>>::type;

/// The same for a result, where a variable stands for its value.
template <class T>
using ResultNestOf = std::conditional_t<std::is_same_v<std::decay_t<T>, Variable>, Tensor, NestOf<T>>;

}  // namespace detail
}  // namespace tfc
