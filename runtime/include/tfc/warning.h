#pragma once

// For library code that accepts something which is nearly always a mistake. tfc.h leaves this header out, since many
// programs have a `warn` of their own.

#include <string>

#include "tfc/error.h"
#include "tfc/strict.h"

namespace tfc {

/// Reports `message`, once for each `CallSite::current()`. In strict mode it throws an Error, every time.
void warn(const std::string& message);

}  // namespace tfc
