#include "frontend/script/syntax/lexer.h"

#include <algorithm>
#include <charconv>

#include "frontend/script/values/bounds.h"
#include "tfc/complex.h"

namespace tfc::script {
namespace {

using Kind = Token::Kind;

/// Sorted, for a binary search.
constexpr std::string_view keyword_list[] = {
    "False",    "None", "True",   "and",  "as",    "assert", "break", "class",  "continue", "def",  "del",
    "elif",     "else", "except", "for",  "from",  "global", "if",    "import", "in",       "is",   "lambda",
    "nonlocal", "not",  "or",     "pass", "raise", "return", "try",   "while",  "with",     "yield"};

/// The longest first.
constexpr std::string_view symbols[] = {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==",
                                        "!=",  "+=",  "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "@=", "->", "+",
                                        "-",   "*",   "/",   "%",   "&",   "|",  "^",  "~",  "@",  "<",  ">",  "=",
                                        "(",   ")",   "[",   "]",   "{",   "}",  ",",  ":",  ";",  "."};
constexpr std::string_view openers = "([{", closers = ")]}";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// An ASCII letter in lower case. No other character becomes a letter.
char lower_case(char c) { return static_cast<char>(c | ('a' - 'A')); }
bool is_letter(char c) { return c == '_' || (lower_case(c) >= 'a' && lower_case(c) <= 'z'); }

/// 16, 8 or 2 for digits that start with 0x, 0o or 0b, and otherwise 10.
int base_of_literal(const std::string& digits) {
  if (digits[0] != '0') return 10;
  switch (lower_case(digits[1])) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
  }
}

/// How many hexadecimal digits follow a backslash and this letter, or 0 if it starts no such escape.
size_t escape_digit_count(char letter) {
  switch (letter) {
    case 'x': return 2;
    case 'u': return 4;
    case 'U': return 8;
    default: return 0;
  }
}

class Lexer {
 public:
  Lexer(std::string_view text, Location start, bool whole_lines)
      : text_(text), file_(start.file), line_(start.line), line_start_(1 - start.column), whole_lines_(whole_lines) {}

  std::vector<Token> run() {
    if (whole_lines_) start_line();
    while (next_ < text_.size()) scan();
    if (!brackets_.empty())
      throw UnfinishedInput(fmt::format("'{}' is never closed", brackets_.back().spelling), brackets_.back().where,
                            open_brackets());
    const Location last = tokens_.empty() ? here() : tokens_.back().where;
    if (whole_lines_) end_line(last);
    for (; indents_.size() > 1; indents_.pop_back()) tokens_.push_back({Kind::dedent, "", last});
    tokens_.push_back({Kind::end, "", last});
    return std::move(tokens_);
  }

  bool has_unicode_names = false;

 private:
  bool starts_name(char c) const { return is_letter(c) || (has_unicode_names && (c & 0x80) != 0); }

  char peek(size_t ahead = 0) const { return next_ + ahead < text_.size() ? text_[next_ + ahead] : '\0'; }
  std::string_view rest() const { return text_.substr(next_); }

  Location here(size_t length = 1) const {
    const int column = static_cast<int>(next_) - line_start_ + 1;
    return {file_, line_, column, column, column + static_cast<int>(length)};
  }

  std::string open_brackets() const {
    std::string text;
    for (const Token& bracket : brackets_) text += bracket.spelling;
    return text;
  }

  void advance() {
    if (text_[next_++] != '\n') return;
    ++line_;
    line_start_ = static_cast<int>(next_);
  }

  void take(Kind kind, size_t length) {
    tokens_.push_back({kind, text_.substr(next_, length), here(length)});
    next_ += length;
  }

  void skip_comment() { next_ = std::min(text_.find('\n', next_), text_.size()); }

  void end_line(Location where) {
    if (!tokens_.empty() && tokens_.back().kind != Kind::newline) tokens_.push_back({Kind::newline, "", where});
  }

  /// Compares the next line's indentation with that of the open blocks, as text, so that tabs have no width to guess.
  void start_line() {
    const size_t begin = next_;
    while (peek() == ' ' || peek() == '\t') ++next_;
    if (next_ == text_.size() || peek() == '\n' || peek() == '#') return;
    const std::string_view indent = text_.substr(begin, next_ - begin);
    if (indent.size() > indents_.back().size() && indent.starts_with(indents_.back())) {
      indents_.push_back(indent);
      return take(Kind::indent, 0);
    }
    for (; indents_.back() != indent; indents_.pop_back()) {
      if (indents_.size() == 1) throw Error("this indentation matches no outer block", here());
      take(Kind::dedent, 0);
    }
  }

  void scan() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') return advance();
    if (c == '#') return skip_comment();
    if (c == '\n') {
      const bool ends_statement = whole_lines_ && brackets_.empty();
      if (ends_statement) end_line(here());
      advance();
      if (ends_statement) start_line();
      return;
    }
    if (rest().starts_with("\\\n")) {
      if (rest().size() == 2) throw UnfinishedInput("nothing follows this backslash", here(), open_brackets() + "\\\n");
      ++next_;
      return advance();
    }
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return scan_number();
    if (starts_name(c)) return scan_word();
    if (c == '"' || c == '\'') return scan_text("");
    scan_symbol();
  }

  void scan_number() {
    const bool hexadecimal = lower_case(peek(1)) == 'x';
    size_t length = 1;
    for (char c = peek(length);; c = peek(++length)) {
      const bool exponent_sign = (c == '+' || c == '-') && !hexadecimal && lower_case(peek(length - 1)) == 'e';
      if (!is_digit(c) && !is_letter(c) && c != '.' && !exponent_sign) break;
    }
    take(Kind::number, length);
  }

  void scan_word() {
    size_t length = 1;
    while (starts_name(peek(length)) || is_digit(peek(length))) ++length;
    const std::string_view word = rest().substr(0, length);
    const bool is_prefix = word == "f" || word == "r" || word == "rf" || word == "fr";
    if (is_prefix && (peek(length) == '"' || peek(length) == '\'')) return scan_text(word);
    take(std::ranges::binary_search(keyword_list, word) ? Kind::keyword : Kind::name, length);
  }

  void scan_text(std::string_view prefix) {
    Location where = here();
    next_ += prefix.size();
    const bool is_triple = peek(1) == peek() && peek(2) == peek();
    const std::string_view quote = rest().substr(0, is_triple ? 3 : 1);
    next_ += quote.size();
    const size_t begin = next_;
    // The caret is on the first character inside, from which an f-string's fields are found.
    where.column = here().column;
    for (; !rest().starts_with(quote); advance()) {
      if (next_ == text_.size() && is_triple)
        throw UnfinishedInput("this string is never closed", where, open_brackets().append(quote));
      if (next_ == text_.size() || (peek() == '\n' && !is_triple)) throw Error("this string is never closed", where);
      if (peek() == '\\' && next_ + 1 < text_.size()) advance();
    }
    const std::string_view inside = text_.substr(begin, next_ - begin);
    next_ += quote.size();
    where.end = line_ == where.line ? here().column : INT32_MAX;
    tokens_.push_back({prefix.find('f') == std::string::npos ? Kind::text : Kind::format_text, inside, where,
                       prefix.find('r') != std::string::npos});
  }

  void scan_symbol() {
    const auto* symbol = std::ranges::find_if(symbols, [&](std::string_view s) { return rest().starts_with(s); });
    if (symbol == std::end(symbols)) {
      if (peek() > ' ' && peek() <= '~') throw Error(fmt::format("unexpected character '{}'", peek()), here());
      throw Error(fmt::format("unexpected byte 0x{:02X}; outside strings and comments a script is ASCII",
                              static_cast<unsigned char>(peek())),
                  here());
    }
    take(Kind::symbol, symbol->size());
    const Token& token = tokens_.back();
    if (openers.find(*symbol) != std::string::npos) {
      if (brackets_.size() == most_syntax_depth)
        throw Error(fmt::format("brackets nest more than {} deep", most_syntax_depth), token.where);
      brackets_.push_back(token);
    } else if (const size_t kind = closers.find(*symbol); kind != std::string::npos) {
      if (brackets_.empty()) throw Error(fmt::format("'{}' closes nothing", *symbol), token.where);
      const Token& open = brackets_.back();
      if (open.spelling[0] != openers[kind])
        throw Error(fmt::format("'{}' does not match the '{}' on line {}", *symbol, open.spelling, open.where.line),
                    token.where);
      brackets_.pop_back();
    }
  }

  std::string_view text_;
  const char* file_;
  size_t next_ = 0;
  int line_;
  int line_start_;    ///< The position in `text_` of the line's first column. It is negative inside an f-string.
  bool whole_lines_;  ///< False for an f-string's expression, where line ends and indentation mean nothing.
  std::vector<Token> tokens_;
  std::vector<Token> brackets_;
  std::vector<std::string_view> indents_{""};
};

}  // namespace

void append_utf8(std::string& out, uint32_t code) {
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(leads[more] | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::vector<Token> tokenize(const char* file, std::string_view text, bool has_unicode_names) {
  Lexer lexer(text, {file, 1, 1}, true);
  lexer.has_unicode_names = has_unicode_names;
  return lexer.run();
}

std::vector<Token> tokenize_expression(std::string_view text, Location start) {
  return Lexer(text, start, false).run();
}

Value number_of(const Token& token) {
  std::string digits(token.spelling);
  std::erase(digits, '_');
  if (lower_case(digits.back()) == 'j') {
    double imaginary = 0;
    const char* letter = &digits.back();
    if (std::from_chars(digits.data(), letter, imaginary).ptr == letter) return make_complex(0.0, imaginary);
  }
  const int base = base_of_literal(digits);
  const char* begin = digits.data() + (base == 10 ? 0 : 2);
  const char* end = digits.data() + digits.size();
  uint64_t integer = 0;
  double real = 0;
  const bool is_real = base == 10 && digits.find_first_of(".eE") != std::string::npos;
  const auto [stop, error] = is_real ? std::from_chars(begin, end, real) : std::from_chars(begin, end, integer, base);
  if (stop != end || error == std::errc::invalid_argument)
    throw Error(fmt::format("'{:.40}' is not a number", token.spelling), token.where);
  if (error != std::errc()) throw Error("this number does not fit in 64 bits", token.where);
  return is_real ? Value(real) : Value(integer);
}

std::string unescape(std::string_view text, Location where) {
  constexpr std::string_view escapes = "ntr0abfv\\'\"";
  constexpr std::string_view meanings("\n\t\r\0\a\b\f\v\\'\"", escapes.size());
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      out += text[i];
      continue;
    }
    const char c = text[++i];
    if (const size_t known = escapes.find(c); known != std::string::npos) {
      out += meanings[known];
    } else if (const size_t count = escape_digit_count(c)) {
      const std::string_view digits = text.substr(i + 1, count);
      uint32_t code = 0;
      const char* stop = std::from_chars(digits.begin(), digits.end(), code, 16).ptr;
      if (stop - digits.begin() != count || code > last_code_point)
        throw Error(fmt::format("\\{} needs {} hexadecimal digits that name a character", c, count), where);
      append_utf8(out, code);
      i += count;
    } else if (c != '\n') {
      out += {'\\', c};
    }
  }
  return out;
}

std::span<const std::string_view> keywords() { return keyword_list; }

}  // namespace tfc::script
