#include "runtime/files/disk.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <memory>

#include "runtime/fail.h"

namespace tfc::files {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

void require(bool succeeded) {
  if (!succeeded) fail("{}", std::strerror(errno));
}

/// The system would take what comes before a zero byte, which names another file.
void check_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail("a path cannot hold a zero byte");
}

File open_file(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  require(file != nullptr);
  return file;
}

void write_all(const File& file, std::string_view bytes) {
  require(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0);
}

}  // namespace

std::string read_file(const std::string& path, size_t most_bytes) {
  check_path(path);
  const File file = open_file(path, "rbe");
  std::string bytes;
  if (struct stat status; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode))
    bytes.reserve(std::min<size_t>(status.st_size, most_bytes));
  for (char block[1 << 16]; !std::feof(file.get()) && bytes.size() <= most_bytes;) {
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
    require(!std::ferror(file.get()));
  }
  return bytes;
}

void replace_file(const std::string& path, std::string_view bytes, WriteOptions options) {
  static std::atomic<int> count{0};
  check_path(path);
  struct stat old{};
  // A device or a pipe, such as /dev/null, must stay what it is.
  if (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) return write_all(open_file(path, "wbe"), bytes);
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  const std::string target = resolved ? resolved.get() : path;
  const std::string draft = fmt::format("{}.{}-{}.part", target, getpid(), count++);
  const File file = open_file(draft, "wbxe");
  try {
    if (const unsigned mode = options.mode ? options.mode : old.st_mode & 0777)
      require(fchmod(fileno(file.get()), mode) == 0);
    write_all(file, bytes);
    require((!options.flush || fsync(fileno(file.get())) == 0) && std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (const Error&) {
    std::remove(draft.c_str());
    throw;
  }
}

void save_file(const std::string& path, std::string_view bytes) {
  try {
    replace_file(path, bytes);
  } catch (const Error& error) {
    fail("cannot save '{}': {}", path, error.message());
  }
}

}  // namespace tfc::files
