#pragma once

#include "frontend/script/values/value.h"

namespace tfc::script {

/// Named values that cannot be changed.
class Record final : public Object {
 public:
  using Fields = std::vector<std::pair<std::string, Value>>;

  Record(std::string type, Fields fields) : type_(std::move(type)), fields_(std::move(fields)) {}

  std::string type_name() const override { return type_; }

  std::string repr() const override {
    std::string text;
    for (const auto& [name, value] : fields_)
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value.repr());
    return fmt::format("{}({})", type_, text);
  }

  std::optional<Value> attribute(std::string_view wanted) const override {
    for (const auto& [name, value] : fields_)
      if (name == wanted) return value;
    return {};
  }

  std::vector<std::string> attribute_names() const override {
    std::vector<std::string> names;
    for (const auto& [name, value] : fields_) names.push_back(name);
    return names;
  }

 private:
  std::string type_;
  Fields fields_;
};

}  // namespace tfc::script
