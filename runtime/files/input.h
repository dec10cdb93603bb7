#pragma once

// A file that is read piece by piece, so that it need not be in memory beside what is made of it.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/files/bytes.h"

namespace tfc::files {

class Input {
 public:
  using Reader = std::function<void(size_t offset, char* to, size_t count)>;

  /// `reader` is asked only for bytes within `size`.
  Input(size_t size, Reader reader) : size_(size), reader_(std::move(reader)) {}
  Input(const Bytes& bytes);
  /// What has no size, such as a pipe, is read into memory first.
  static Input open(const std::string& path);

  size_t size() const { return size_; }
  /// Fails, naming `what`, if the file ends too soon.
  void require(size_t offset, size_t count, std::string_view what) const;
  void read(size_t offset, char* to, size_t count) const;
  std::string part(size_t offset, size_t count, std::string_view what) const;
  /// The first `count` bytes, or all if there are fewer.
  std::string start(size_t count) const;
  uint64_t little_endian(size_t offset, int bytes) const;
  Bytes whole() const;

 private:
  size_t size_;
  Reader reader_;
  std::optional<Bytes> in_memory_;
};

}  // namespace tfc::files
