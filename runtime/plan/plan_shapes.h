#pragma once

#include <optional>

#include "runtime/plan/executable.h"

namespace tfc::rt {

/// The shape that an output will have, found without running anything. Nothing if it depends on data.
std::optional<std::vector<int64_t>> foreseen_shape(const Plan& plan, int output, std::span<const Argument> arguments);

}  // namespace tfc::rt
