#include "runtime/files/stdio_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/support/fail.h"

namespace tfc::files {

void require_success(bool succeeded) {
  if (!succeeded) fail("{}", std::strerror(errno));
}

void check_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail("a path cannot hold a zero byte");
}

File open_file(const std::string& path, const char* mode) {
  check_path(path);
  File file(std::fopen(path.c_str(), mode), std::fclose);
  require_success(file != nullptr);
  return file;
}

std::string read_rest(FILE* file, size_t most_bytes) {
  std::string bytes;
  if (struct stat status; fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
    bytes.reserve(std::min<size_t>(status.st_size, most_bytes));
  for (char block[1 << 16]; !std::feof(file) && bytes.size() <= most_bytes;) {
    bytes.append(block, std::fread(block, 1, sizeof block, file));
    require_success(!std::ferror(file));
  }
  return bytes;
}

}  // namespace tfc::files
