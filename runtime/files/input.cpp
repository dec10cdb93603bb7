#include "runtime/files/input.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "runtime/files/stdio_file.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

void read_at(int descriptor, size_t offset, char* to, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor, to + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    require_success(got >= 0);
    if (got == 0) fail("it was cut off while it was being read");
    done += got;
  }
}

}  // namespace

Input::Input(const Bytes& bytes)
    : size_(bytes.size()),
      reader_([bytes](size_t offset, char* to, size_t count) { bytes.view().copy(to, count, offset); }),
      in_memory_(bytes) {}

Input Input::open(const std::string& path) {
  const std::shared_ptr<FILE> file = open_file(path, "rbe");
  struct stat status{};
  require_success(fstat(fileno(file.get()), &status) == 0);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return Bytes(read_rest(file.get(), SIZE_MAX));
  const auto reader = [file](size_t offset, char* to, size_t count) { read_at(fileno(file.get()), offset, to, count); };
  return {static_cast<size_t>(status.st_size), reader};
}

void Input::require(size_t offset, size_t count, std::string_view what) const {
  const size_t left = size_ - std::min(offset, size_);
  if (offset > size_ || count > left) fail("it is cut off: {} needs {} bytes, but {} are there", what, count, left);
}

void Input::read(size_t offset, char* to, size_t count) const {
  require(offset, count, "its data");
  if (count > 0) reader_(offset, to, count);
}

std::string Input::part(size_t offset, size_t count, std::string_view what) const {
  require(offset, count, what);
  std::string bytes(count, '\0');
  read(offset, bytes.data(), count);
  return bytes;
}

std::string Input::start(size_t count) const { return part(0, std::min(count, size_), "its start"); }

uint64_t Input::little_endian(size_t offset, int bytes) const {
  uint64_t number = 0;
  std::memcpy(&number, part(offset, bytes, "the header").data(), bytes);
  return number;
}

Bytes Input::whole() const { return in_memory_ ? *in_memory_ : Bytes(start(size_)); }

}  // namespace tfc::files
