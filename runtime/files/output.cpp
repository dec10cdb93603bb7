#include "runtime/files/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>

#include "runtime/files/stdio_file.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

void write_all(const File& file, const std::function<void(Output&)>& write) {
  Output output(file.get());
  write(output);
  require_success(std::fflush(file.get()) == 0);
}

}  // namespace

void Output::write(std::string_view bytes) {
  if (!bytes.empty()) require_success(std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

void Output::seek(int64_t offset, int whence) { require_success(fseeko(file_, offset, whence) == 0); }

int64_t Output::position() const {
  const int64_t offset = ftello(file_);
  require_success(offset >= 0);
  return offset;
}

void stream_file(const std::string& path, const std::function<void(Output&)>& write, WriteOptions options) {
  static std::atomic<int> count{0};
  check_path(path);
  struct stat old{};
  // A device or a pipe, such as /dev/null, must stay what it is.
  if (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) return write_all(open_file(path, "wbe"), write);
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  const std::string target = resolved ? resolved.get() : path;
  const std::string draft = fmt::format("{}.{}-{}.part", target, getpid(), count++);
  const File file = open_file(draft, "wbxe");
  try {
    if (const unsigned mode = options.mode ? options.mode : old.st_mode & 0777)
      require_success(fchmod(fileno(file.get()), mode) == 0);
    write_all(file, write);
    if (options.flush) require_success(fsync(fileno(file.get())) == 0);
    require_success(std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace tfc::files
