#pragma once

// The C library's files. A failure gives the system's reason alone, and the caller names the file.

#include <cstdio>
#include <memory>
#include <string>

namespace tfc::files {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

/// Fails with what `errno` says.
void require_success(bool succeeded);
/// The system would take what comes before a zero byte, which names another file.
void check_path(const std::string& path);
File open_file(const std::string& path, const char* mode);
/// Stops early once it has more than `most_bytes`.
std::string read_rest(FILE* file, size_t most_bytes);

}  // namespace tfc::files
