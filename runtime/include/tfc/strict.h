#pragma once

// What becomes of warnings. By default each goes to the standard error stream, once for each place.

#include <functional>
#include <string>

namespace tfc {

/// Makes warnings errors. `TFC_STRICT=1` does so from the start.
void set_strict(bool strict);
bool is_strict();

/// Gets each warning as "file:line:column: warning: message", on the thread that caused it.
using WarningHandler = std::function<void(const std::string&)>;
/// An empty handler restores the default.
void set_warning_handler(WarningHandler handler);

}  // namespace tfc
