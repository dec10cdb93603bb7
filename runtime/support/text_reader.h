#pragma once

// What the text forms of Plans and of the IR share: words, integers, quoted text and source locations.

#include <cstdint>
#include <string>
#include <string_view>

#include "tfc/dtype.h"
#include "tfc/error.h"

namespace tfc {

/// Any bytes as one line of ASCII in double quotes.
std::string quote(std::string_view text);
/// `@"file":line:column:begin:end`, without the zeros at its end.
std::string location_text(Location where);

/// Reads tokens, between which white space is free. Its errors name the line.
class TextReader {
 public:
  /// `subject` is what the text should be, as "plan".
  TextReader(std::string_view text, std::string_view subject) : text_(text), subject_(subject) {}

  /// The next character, or 0 at the end.
  char peek();
  bool accept(char symbol);
  void expect(char symbol);
  void expect_end();

  /// Letters, digits and underscores, or nothing.
  std::string_view peek_word();
  std::string_view word();
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);

  bool at_integer();
  int64_t integer();
  /// An integer from 0 to `most`.
  int count(int most);
  /// Whether a word like "r12" comes next: this letter and a digit.
  bool at_numbered(char letter);
  /// The number in such a word, from 0 to `most`.
  int numbered(int most);
  DType dtype();
  std::string quoted();
  /// None unless one comes next.
  Location location();

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  std::string_view text_;
  std::string_view subject_;
  size_t position_ = 0;
  Location last_location_{};
};

}  // namespace tfc
