#pragma once

#include <optional>

#include "compiler/plan/compiled.h"

namespace tfc::detail {

/// The sizes of a tensor, or the value of a number.
struct ExampleInput {
  std::vector<int64_t> shape;
  std::optional<int64_t> number{};
};

/// The text of `explain`: what the Plan launches, copies and waits for with such contiguous inputs, as far as sizes
/// decide that.
std::string summarise(const compiler::Compiled& compiled, const std::vector<ExampleInput>& inputs);

}  // namespace tfc::detail
