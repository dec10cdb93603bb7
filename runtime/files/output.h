#pragma once

// A file that is written piece by piece, and takes the place of the old one once it is whole.

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

#include "runtime/files/disk.h"

namespace tfc::files {

class Output {
 public:
  explicit Output(FILE* file) : file_(file) {}

  void write(std::string_view bytes);
  /// As `fseek`, for formats that fill in a header afterwards.
  void seek(int64_t offset, int whence);
  int64_t position() const;

 private:
  FILE* file_;
};

/// `replace_file`, with what `write` writes. A reader that has the old file open or mapped keeps the old contents.
void stream_file(const std::string& path, const std::function<void(Output&)>& write, WriteOptions options = {});

}  // namespace tfc::files
