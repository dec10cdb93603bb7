#pragma once

#include <string>

namespace tfc::cuda {

/// The type names, and those helper functions that `code` calls.
std::string prelude_for(const std::string& code);

}  // namespace tfc::cuda
