#include "runtime/support/text_reader.h"

#include <algorithm>
#include <charconv>
#include <climits>

#include "runtime/support/fail.h"

namespace tfc {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

}  // namespace

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
      quoted += c;
    } else {
      quoted += fmt::format("\\{:02x}", static_cast<unsigned char>(c));
    }
  }
  return quoted + '"';
}

std::string location_text(Location where) {
  const int numbers[] = {where.line, where.column, where.begin, where.end};
  int count = 4;
  while (count > 0 && numbers[count - 1] == 0) --count;
  std::string text = '@' + quote(where ? where.file : "");
  for (int i = 0; i < count; ++i) text += ':' + std::to_string(numbers[i]);
  return text;
}

char TextReader::peek() {
  position_ = std::min(text_.find_first_not_of(" \n\r\t", position_), text_.size());
  return position_ < text_.size() ? text_[position_] : '\0';
}

bool TextReader::accept(char symbol) {
  if (peek() != symbol) return false;
  ++position_;
  return true;
}

void TextReader::expect(char symbol) {
  if (!accept(symbol)) refuse(fmt::format("expected '{}'", symbol));
}

void TextReader::expect_end() {
  peek();
  if (position_ < text_.size()) refuse("expected nothing more");
}

std::string_view TextReader::peek_word() {
  peek();
  size_t end = position_;
  while (end < text_.size() && is_word_part(text_[end])) ++end;
  return text_.substr(position_, end - position_);
}

std::string_view TextReader::word() {
  const std::string_view next = peek_word();
  if (next.empty()) refuse("expected a word");
  position_ += next.size();
  return next;
}

bool TextReader::accept(std::string_view wanted) {
  if (peek_word() != wanted) return false;
  position_ += wanted.size();
  return true;
}

void TextReader::expect(std::string_view wanted) {
  if (!accept(wanted)) refuse(fmt::format("expected '{}'", wanted));
}

bool TextReader::at_integer() {
  const size_t sign = peek() == '-';
  return position_ + sign < text_.size() && is_digit(text_[position_ + sign]);
}

int64_t TextReader::integer() {
  peek();
  int64_t value = 0;
  const auto [rest, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
  if (error != std::errc()) refuse("expected an integer of 64 bits");
  position_ = rest - text_.data();
  return value;
}

int TextReader::count(int most) {
  const int64_t value = integer();
  if (value < 0 || value > most) refuse(fmt::format("expected a number from 0 to {}, but got {}", most, value));
  return static_cast<int>(value);
}

bool TextReader::at_numbered(char letter) {
  return peek() == letter && position_ + 1 < text_.size() && is_digit(text_[position_ + 1]);
}

int TextReader::numbered(int most) {
  ++position_;
  return count(most);
}

DType TextReader::dtype() {
  const std::optional<DType> parsed = parse_dtype(word());
  if (!parsed) refuse("expected a dtype");
  return *parsed;
}

std::string TextReader::quoted() {
  expect('"');
  std::string text;
  while (position_ < text_.size()) {
    const char c = text_[position_++];
    if (c == '"') return text;
    unsigned char byte = c;
    if (c == '\\') {
      const char* digits = text_.data() + position_;
      if (position_ + 2 > text_.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
        refuse("expected two hexadecimal digits after '\\'");
      position_ += 2;
    }
    text += static_cast<char>(byte);
  }
  refuse("a quotation is not closed");
}

Location TextReader::location() {
  if (!accept('@')) return {};
  const std::string file = quoted();
  if (file.find('\0') != std::string::npos) refuse("a file's name holds a zero byte");
  Location where;
  if (!file.empty()) {
    // Most locations name the same file as the one before, which saves `intern` its lock and search.
    const bool is_same_file = last_location_ && file == last_location_.file;
    where.file = is_same_file ? last_location_.file : intern(file);
  }
  for (int* number : {&where.line, &where.column, &where.begin, &where.end})
    if (accept(':')) *number = count(INT_MAX);
  last_location_ = where;
  return where;
}

void TextReader::refuse(std::string_view problem) const {
  const auto line = std::count(text_.begin(), text_.begin() + position_, '\n') + 1;
  fail("cannot read the {}: line {}: {}{}", subject_, line, problem,
       position_ == text_.size() ? ", at the end of the text" : "");
}

}  // namespace tfc
