#pragma once

// What the profiler's table and `tfc explain` share.

#include <string>
#include <vector>

#include "tfc/error.h"

namespace tfc::detail {

/// "a.tfc:3-5,9 b.tfc:2"
std::string lines_text(const std::vector<Location>& lines);
/// Three digits and a metric prefix: "1.25 MB", "310 us".
std::string quantity_text(double amount, std::string_view unit);

}  // namespace tfc::detail
