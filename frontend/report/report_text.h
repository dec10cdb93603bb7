#pragma once

// frontend/report/ turns the runtime's timings into the table and the trace file of `Profile`, in <tfc/diagnose.h>. It
// may use frontend/, compiler/ and runtime/. This file has the formatting that the table shares with `tfc explain`.

#include <string>
#include <vector>

#include "tfc/error.h"

namespace tfc::detail {

/// "a.tfc:3-5,9 b.tfc:2"
std::string lines_text(const std::vector<Location>& lines);
/// Three digits and a metric prefix: "1.25 MB", "310 us".
std::string quantity_text(double amount, std::string_view unit);

}  // namespace tfc::detail
