#include "runtime/mapped/mapped_safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>

#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

struct Mapping {
  std::shared_ptr<std::byte> start;
  size_t size;
};

Mapping map_file(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail("a path cannot hold a zero byte");
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail("{}", std::strerror(errno));
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
  const size_t size = status.st_size;
  if (size == 0) fail("it is cut off: it is empty");

  // Few pages are ever written, so no swap is set aside for them all.
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.number, 0);
  if (start == MAP_FAILED) fail("{}", std::strerror(errno));
  const auto unmap = [size](std::byte* pages) { munmap(pages, size); };
  return {std::shared_ptr<std::byte>(static_cast<std::byte*>(start), unmap), size};
}

}  // namespace

MappedSafetensors map_safetensors(const std::string& path) {
  try {
    const Mapping file = map_file(path);
    const std::string_view bytes(reinterpret_cast<const char*>(file.start.get()), file.size);
    const SafetensorsHeader header = parse_safetensors_header(bytes, file.size);
    MappedSafetensors mapped{.metadata = header.metadata};
    for (const SafetensorsEntry& entry : header.entries)
      mapped.tensors[entry.name] = {entry, std::shared_ptr<std::byte>(file.start, file.start.get() + entry.offset)};
    return mapped;
  } catch (const Error& error) {
    fail("cannot load '{}': {}", path, error.message());
  }
}

}  // namespace tfc::rt
