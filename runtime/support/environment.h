#pragma once

#include <cstdint>
#include <optional>

namespace tfc {

/// The value of an environment variable, or none if it is unset or empty. Fails, naming the variable, unless that is a
/// whole number from `least` to `most`.
std::optional<int64_t> number_from_environment(const char* variable, int64_t least, int64_t most);

}  // namespace tfc
