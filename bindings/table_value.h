#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/script/values/dict.h"

namespace tfc::script {

/// What `load_table` gives: a dict of columns that also has `labels`. As a nest it is a plain dict.
class TableValue final : public Dict {
 public:
  explicit TableValue(Value labels) : labels(std::move(labels)) {}

  std::optional<Value> attribute(std::string_view name) const override {
    return name == "labels" ? std::optional(labels) : std::nullopt;
  }
  std::vector<std::string> attribute_names() const override { return {"labels"}; }

  /// A dict with a list of words for each column of text.
  const Value labels;
};

}  // namespace tfc::script
