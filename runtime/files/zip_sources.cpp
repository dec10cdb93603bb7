#include "runtime/files/zip_sources.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"

namespace tfc::files {
namespace {

/// Carries out one of libzip's commands. Those that need no work give 0.
using ZipHandler = std::function<int64_t(zip_source_cmd_t command, void* data, uint64_t size)>;

struct ZipCallback {
  int64_t supported_commands;
  ZipHandler handle;
  std::exception_ptr& failure;
};

zip_int64_t on_zip_command(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
  auto* callback = static_cast<ZipCallback*>(state);
  if (command == ZIP_SOURCE_SUPPORTS) return callback->supported_commands;
  if (command == ZIP_SOURCE_FREE) {
    delete callback;
    return 0;
  }
  if (command == ZIP_SOURCE_ERROR) {
    const int codes[] = {ZIP_ER_INVAL, 0};
    std::memcpy(data, codes, sizeof codes);
    return sizeof codes;
  }
  try {
    return callback->handle(command, data, size);
  } catch (...) {
    callback->failure = std::current_exception();
    return -1;
  }
}

ZipSource zip_source_from(ZipCallback callback) {
  auto state = std::make_unique<ZipCallback>(std::move(callback));
  ZipSource source(zip_source_function_create(on_zip_command, state.get(), nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  state.release();  // ZIP_SOURCE_FREE deletes it.
  return source;
}

int64_t report_size(void* data, size_t size) {
  auto* status = static_cast<zip_stat_t*>(data);
  status->size = size;
  status->valid |= ZIP_STAT_SIZE;
  return sizeof *status;
}

}  // namespace

ZipSource zip_source_reading(const Input& archive, std::exception_ptr& failure) {
  auto handle = [&archive, position = size_t{0}](zip_source_cmd_t command, void* data,
                                                 uint64_t size) mutable -> int64_t {
    if (command == ZIP_SOURCE_STAT) return report_size(data, archive.size());
    if (command == ZIP_SOURCE_TELL) return position;
    if (command == ZIP_SOURCE_SEEK) {
      const int64_t target = zip_source_seek_compute_offset(position, archive.size(), data, size, nullptr);
      if (target < 0) return -1;
      position = target;
    }
    if (command != ZIP_SOURCE_READ) return 0;
    const size_t count = std::min<size_t>(size, archive.size() - position);
    archive.read(position, static_cast<char*>(data), count);
    position += count;
    return count;
  };
  return zip_source_from({ZIP_SOURCE_SUPPORTS_SEEKABLE, handle, failure});
}

ZipSource zip_source_writing(Output& archive, std::exception_ptr& failure) {
  const auto handle = [&archive](zip_source_cmd_t command, void* data, uint64_t size) -> int64_t {
    if (command == ZIP_SOURCE_STAT) return report_size(data, 0);
    if (command == ZIP_SOURCE_TELL_WRITE) return archive.position();
    if (command == ZIP_SOURCE_SEEK_WRITE) {
      const auto* target = static_cast<const zip_source_args_seek_t*>(data);
      archive.seek(target->offset, target->whence);
    }
    if (command != ZIP_SOURCE_WRITE) return 0;
    archive.write({static_cast<const char*>(data), size});
    return size;
  };
  return zip_source_from({ZIP_SOURCE_SUPPORTS_WRITABLE, handle, failure});
}

ZipSource zip_source_of_array(const rt::Array& array, std::exception_ptr& failure) {
  auto handle = [&array, header = npy_header(array), pieces = std::optional<ArrayPieces>(),
                 unread = std::string_view()](zip_source_cmd_t command, void* data, uint64_t size) mutable -> int64_t {
    if (command == ZIP_SOURCE_STAT) return report_size(data, header.size() + array.bytes());
    if (command == ZIP_SOURCE_OPEN) {
      unread = header;
      pieces.emplace(array);
    }
    if (command == ZIP_SOURCE_CLOSE) pieces.reset();
    if (command != ZIP_SOURCE_READ) return 0;
    if (unread.empty()) unread = pieces->next();
    const size_t count = unread.copy(static_cast<char*>(data), size);
    unread.remove_prefix(count);
    return count;
  };
  return zip_source_from({ZIP_SOURCE_SUPPORTS_READABLE, handle, failure});
}

}  // namespace tfc::files
