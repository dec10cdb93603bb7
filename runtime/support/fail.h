#pragma once

// runtime/support/ has the small tools that all of tfc uses: errors (here), warnings, interrupts, per-thread state, the
// floating-point mode, and the tokeniser for text forms. It includes only the public headers of runtime/include.

#include <fmt/core.h>

#include "tfc/error.h"

namespace tfc {

/// Throws an Error at the current call site.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// "file:line:column: ", as a message starts, or nothing for an unknown place.
std::string place_prefix(Location where);

/// Text with the lifetime that `Location::file` needs.
const char* intern(std::string_view text);

}  // namespace tfc
