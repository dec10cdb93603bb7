#include "runtime/files/disk.h"

#include "runtime/files/output.h"
#include "runtime/files/stdio_file.h"
#include "runtime/support/fail.h"

namespace tfc::files {

std::string read_file(const std::string& path, size_t most_bytes) {
  return read_rest(open_file(path, "rbe").get(), most_bytes);
}

void replace_file(const std::string& path, std::string_view bytes, WriteOptions options) {
  stream_file(path, [&](Output& output) { output.write(bytes); }, options);
}

void save_file(const std::string& path, std::string_view bytes) {
  try {
    replace_file(path, bytes);
  } catch (const Error& error) {
    fail("cannot save '{}': {}", path, error.message());
  }
}

}  // namespace tfc::files
