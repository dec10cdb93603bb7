#pragma once

#include <fmt/core.h>

#include "tfc/error.h"

namespace tfc {

/// Throws an Error at the current call site.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Text with the lifetime that `Location::file` needs.
const char* intern(std::string_view text);

}  // namespace tfc
