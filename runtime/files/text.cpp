#include "runtime/files/text.h"

#include <iconv.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/files/stdio_file.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

/// None if the text is not in that encoding.
std::optional<std::string> recoded(std::string_view text, const char* from, const char* to, size_t most_bytes) {
  const iconv_t opened = iconv_open(to, from);
  require_success(opened != reinterpret_cast<iconv_t>(-1));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string result(most_bytes, '\0');
  char *input = const_cast<char*>(text.data()), *output = result.data();
  size_t input_left = text.size(), output_left = result.size();
  if (iconv(converter.get(), &input, &input_left, &output, &output_left) != 0) return std::nullopt;
  result.resize(result.size() - output_left);
  return result;
}

/// Gives the end of the text, in which each CRLF and CR has become LF.
char* unify_line_ends(char* first, char* last) {
  const size_t first_return = std::string_view(first, last).find('\r');
  if (first_return == std::string::npos) return last;
  char* to = first + first_return;
  for (const char* from = to; from != last;) {
    const char c = *from++;
    *to++ = c == '\r' ? '\n' : c;
    if (c == '\r' && from != last && *from == '\n') ++from;
  }
  return to;
}

}  // namespace

Input as_utf8(const Input& file) {
  constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
  if (file.start(utf8_mark.size()) == utf8_mark) {
    const auto past_mark = [file, skipped = utf8_mark.size()](size_t offset, char* to, size_t count) {
      file.read(skipped + offset, to, count);
    };
    return {file.size() - utf8_mark.size(), past_mark};
  }
  if (file.start(2) != "\xFE\xFF" && file.start(2) != "\xFF\xFE") return file;
  std::optional<std::string> text = recoded(file.whole().view(), "UTF-16", "UTF-8", file.size() / 2 * 3);
  if (!text) fail("it begins as UTF-16, but is cut off or damaged");
  return Bytes(std::move(*text));
}

bool is_utf8(std::string_view text) {
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  return std::ranges::all_of(text, is_ascii) || recoded(text, "UTF-8", "UTF-16LE", 2 * text.size());
}

std::optional<std::string_view> LineReader::next() {
  size_t end = block_.find('\n', position_);
  while (end == std::string::npos && bytes_read_ < text_.size()) {
    const size_t searched = block_.size() - position_;
    read_block();
    end = block_.find('\n', searched);
  }
  if (position_ >= block_.size()) return std::nullopt;
  const std::string_view line = std::string_view(block_).substr(position_, end - position_);
  position_ += line.size() + 1;
  ++number_;
  return line;
}

int64_t LineReader::count_lines(const Input& text) {
  LineReader reader(text);
  int64_t count = 0;
  bool ends_within_line = false;
  while (reader.bytes_read_ < text.size()) {
    reader.block_.clear();
    reader.read_block();
    if (reader.block_.empty()) continue;
    // A 32-bit counter vectorises better than the 64-bit one of `std::count`.
    uint32_t in_block = 0;
    for (const char c : reader.block_) in_block += c == '\n';
    count += in_block;
    ends_within_line = reader.block_.back() != '\n';
  }
  return count + ends_within_line;
}

/// Keeps the unfinished line at the front.
void LineReader::read_block() {
  constexpr size_t block_bytes = size_t{1} << 18;
  block_.erase(0, std::exchange(position_, 0));
  const size_t kept = block_.size(), count = std::min(block_bytes, text_.size() - bytes_read_);
  block_.resize(kept + count);
  text_.read(bytes_read_, &block_[kept], count);
  bytes_read_ += count;

  const bool splits_line_end = block_ended_in_return_ && block_[kept] == '\n';
  block_ended_in_return_ = block_.back() == '\r';
  if (splits_line_end) block_.erase(kept, 1);
  block_.resize(unify_line_ends(block_.data() + kept, block_.data() + block_.size()) - block_.data());
}

}  // namespace tfc::files
