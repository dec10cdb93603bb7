#pragma once

// Plans and machine code from earlier processes. The cache only saves time: an entry that is missing or damaged is made
// again, and a folder that cannot be used is left alone.

#include <cstdint>
#include <optional>
#include <string>

#include "tfc/function_ref.h"

namespace tfc::compiler {

/// The entry that any process with this build of tfc has stored under `key`. If there is none, stores what `make`
/// gives.
std::string cached(std::string_view key, FunctionRef<std::string()> make);

/// The lookup and the store of `cached`, on their own.
std::optional<std::string> recall(std::string_view key);
void remember(std::string_view key, const std::string& contents);

bool has_cache();

struct CacheStatus {
  std::string folder;
  std::string problem;  ///< Why it is not in use, or nothing.
  int64_t entries = 0;
  int64_t bytes = 0;
  int64_t most_bytes = 0;
};
CacheStatus cache_status();
void clear_cache();

}  // namespace tfc::compiler
