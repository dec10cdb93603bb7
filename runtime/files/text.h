#pragma once

// Text files, as UTF-8 and line by line.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/files/input.h"

namespace tfc::files {

/// Without its byte order mark, and converted if that says UTF-16.
Input as_utf8(const Input& file);
bool is_utf8(std::string_view text);

/// Holds one block of the file at a time. A line ends in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(const Input& text) : text_(text) {}

  /// Without its end, and valid until the next call. None after the last.
  std::optional<std::string_view> next();
  /// Of the latest line, from 1.
  int64_t number() const { return number_; }

  /// The number of lines in the whole text. This is several times as fast as calling `next` for each.
  static int64_t count_lines(const Input& text);

 private:
  void read_block();

  const Input& text_;
  size_t bytes_read_ = 0;
  std::string block_;
  size_t position_ = 0;  ///< In the block.
  bool block_ended_in_return_ = false;
  int64_t number_ = 0;
};

}  // namespace tfc::files
