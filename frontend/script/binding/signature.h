#pragma once

#include "frontend/script/values/value.h"

namespace tfc::script {

/// The parameters of a function, whether a script or a Binding declares them.
struct Signature {
  struct Parameter {
    /// In `f(a, *b, c, **d)`, these are the kinds of a, c, b and d.
    enum class Kind : uint8_t { plain, keyword_only, rest, keyword_rest };

    std::string name;
    Kind kind = Kind::plain;
    std::optional<Value> default_value{};
    std::string type{};  ///< Only a Binding spells one.
  };

  /// Reads a Binding's signature.
  static Signature parse(std::string_view text);
  /// The signature as Python writes one, with types and defaults.
  std::string text() const;

  /// One value for each parameter, by Python's rules. `self` comes before the call's own values.
  Values bind(const Call& call, const Value* self = nullptr) const;
  /// Whether the call's positional values are already what `bind` would give, so that it can be skipped.
  bool is_filled_by(const Call& call) const;

  std::string name;
  std::vector<Parameter> parameters;
  std::string result_type{};
};

}  // namespace tfc::script
