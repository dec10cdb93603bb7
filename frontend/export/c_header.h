#pragma once

// The header that goes with an object file: for each function, a wrapper around `tfc_call` with C's own types.

#include "frontend/export/traced_entry.h"
#include "runtime/model/image.h"

namespace tfc::detail {

/// The text with '_' for all that cannot stand in a C name.
std::string c_name(std::string_view text);

/// The manifest has a function for each part of each of the `traces`. The image's symbol is `prefix` + "_image".
std::string c_header(const std::string& prefix, const rt::Manifest& manifest, const std::vector<TracedEntry>& traces);

}  // namespace tfc::detail
