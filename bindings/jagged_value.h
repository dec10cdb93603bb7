#pragma once

#include "frontend/script/binding/binding.h"
#include "tfc/jagged.h"

namespace tfc::script {

class JaggedValue final : public Object {
 public:
  explicit JaggedValue(Jagged rows) : rows(std::move(rows)) {}

  std::string type_name() const override { return "jagged tensor"; }
  std::string repr() const override;
  bool truth() const override { fail("a jagged tensor is neither true nor false"); }
  std::optional<Value> attribute(std::string_view name) const override;
  std::vector<std::string> attribute_names() const override {
    return {"dtype", "lengths", "ndim", "offsets", "values"};
  }
  std::span<const Binding> methods() const override;
  Value length() const override { return Tensor(rows.rows()); }
  Value item(const Value& index) const override;

  std::optional<Values> parts() const override { return Values{Value(rows.values), Value(rows.offsets)}; }
  Value with_parts(Values parts) const override;
  void add_to_key(Key& /*key*/) const override {}
  bool is_jagged() const override { return true; }

  const Jagged rows;
};

inline const Jagged& jagged_of(const Value& value) { return value.expect<JaggedValue>("a jagged tensor").rows; }
inline Value jagged_value(Jagged rows) { return make<JaggedValue>(std::move(rows)); }

TFC_BOUND_TYPE(Jagged, "Jagged", "Jagged", jagged_of(value));
template <>
inline Value as_value(Jagged result) {
  return jagged_value(std::move(result));
}

}  // namespace tfc::script
