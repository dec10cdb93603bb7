#pragma once

#include "frontend/script/values/value.h"

namespace tfc::script {

struct Token {
  enum class Kind : uint8_t { name, keyword, symbol, number, text, format_text, newline, indent, dedent, end };

  Kind kind;
  std::string_view spelling;  ///< Of a string, what is between its quotes.
  Location where;
  bool raw = false;  ///< Of a string, that it keeps its backslashes.
};

/// Input that is right so far but stops too soon, which tells the REPL to read on.
class UnfinishedInput : public Error {
 public:
  UnfinishedInput(const std::string& message, Location where, std::string open)
      : Error(message, where), open(std::move(open)) {}

  std::string open;  ///< A short text that leaves the same things open.
};

/// The tokens of whole lines, with indentation turned into `indent` and `dedent`.
std::vector<Token> tokenize(const char* file, std::string_view text, bool has_unicode_names = false);
/// The tokens of an expression inside an f-string, which begins at `start`.
std::vector<Token> tokenize_expression(std::string_view text, Location start);

Value number_of(const Token& token);
inline constexpr uint32_t last_code_point = 0x10FFFF;
void append_utf8(std::string& out, uint32_t code);
/// Replaces the backslash escapes.
std::string unescape(std::string_view text, Location where);

std::span<const std::string_view> keywords();

}  // namespace tfc::script
