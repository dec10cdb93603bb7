#pragma once

// Dates and times as ISO 8601 writes them.

#include <cstdint>
#include <optional>
#include <string_view>

namespace tfc::files {

struct Instant {
  int64_t seconds;  ///< Since 1970 began in UTC.
  double fraction;  ///< Of the next second.
};

/// Reads `2024-01-05`, which `T` or a space and `10:00`, `10:00:07` or `10:00:07.25` may follow, and then `Z`, `UTC` or
/// an offset such as `+01:00`. A date that the calendar lacks gives none.
std::optional<Instant> instant_in(std::string_view cell);

/// Whether it begins as a date of any convention does: `05.01.2024`, `1/5/24`, `2024/01/05` or `5 Jan 2024`.
bool looks_like_date(std::string_view cell);

}  // namespace tfc::files
