#pragma once

// Whole files. A failure gives the system's reason alone, and the caller names the file.

#include <cstdint>
#include <string>

namespace tfc::files {

/// Stops early once it has more than `most_bytes`.
std::string read_file(const std::string& path, size_t most_bytes = SIZE_MAX);

struct WriteOptions {
  unsigned mode = 0;  ///< Permissions, if they are not to be the old file's or the usual ones.
  bool flush = true;  ///< Waits for the disk, so that the file outlasts a loss of power too.
};
/// Writes beside the file and then renames, so that a crash or a full disk leaves the old one as it was.
void replace_file(const std::string& path, std::string_view bytes, WriteOptions options = {});
/// The same, with the file's name in its errors.
void save_file(const std::string& path, std::string_view bytes);

}  // namespace tfc::files
