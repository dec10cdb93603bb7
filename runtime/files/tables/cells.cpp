#include "runtime/files/tables/cells.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <clocale>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <regex>
#include <string>

namespace tfc::files {
namespace {

/// In lower case.
constexpr std::string_view missing_marks[] = {"na",      "n/a",     "n.a.",  "<na>",   "nat",   "null",  "none",
                                              "nil",     "missing", "\\n",   "?",      ".",     "#n/a",  "#na",
                                              "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"};

/// A long double holds every 64-bit integer.
long double exact_value(Number number) {
  if (is_float(number.dtype)) return to_double(number.dtype, number.bits);
  if (is_signed(number.dtype)) return static_cast<long double>(static_cast<int64_t>(number.bits));
  return static_cast<long double>(number.bits);
}

constexpr std::string_view sure_missing_marks[] = {"",     "NA",   "NaN",  "null", "?",    "N/A",  "n/a", "nan",
                                                   "-NaN", "-nan", "NULL", "None", "<NA>", "#N/A", "#NA"};

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

/// As C spells it.
std::optional<Number> plain_number_in(std::string_view text) {
  const auto read = [&](auto& number) {
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return rest == text.data() + text.size() ? error : std::errc::invalid_argument;
  };
  int64_t integer = 0;
  const std::errc integer_error = read(integer);
  if (integer_error == std::errc()) return Number{i64, static_cast<Bits>(integer)};
  if (uint64_t large = 0; integer_error == std::errc::result_out_of_range && read(large) == std::errc())
    return Number{u64, large};
  double real = 0;
  const std::errc error = read(real);
  if (error == std::errc::invalid_argument) return {};
  // Such as 1e999 and 1e-999, which round to infinity and 0.
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  if (error != std::errc()) real = strtod_l(std::string(text).c_str(), nullptr, plain);
  return Number{f64, std::bit_cast<Bits>(real)};
}

}  // namespace

std::optional<Number> number_in(std::string_view cell, char separator) {
  if (const std::optional<Number> number = plain_number_in(cell)) return number;
  constexpr std::string_view minus_sign = "\xE2\x88\x92";
  const bool has_comma = cell.find(',') != std::string::npos;
  if (!has_comma && !cell.starts_with('+') && !cell.starts_with(minus_sign)) return {};

  const bool has_plus_sign = cell.starts_with('+') && !cell.starts_with("+-");
  std::string text(cell.substr(has_plus_sign ? 1 : 0));
  if (text.starts_with(minus_sign)) text.replace(0, minus_sign.size(), "-");
  if (has_comma) {
    // Beside semicolons a comma is a decimal one. Elsewhere "1,234" could also be a thousand, and is refused.
    const size_t comma = text.find(',');
    const bool may_group = text.size() - comma == 4 && !text.starts_with("0,") && !text.starts_with("-0,");
    if (separator == ';' || !may_group) text[comma] = '.';
  }
  return plain_number_in(text);
}

std::optional<bool> truth_in(std::string_view cell) {
  if (equals_in_any_case(cell, "true")) return true;
  if (equals_in_any_case(cell, "false")) return false;
  return std::nullopt;
}

bool are_equal(Number a, Number b) { return exact_value(a) == exact_value(b); }

bool is_exact_in_f64(Number integer) {
  constexpr Bits surely_exact = Bits{1} << 53;
  return integer.bits <= surely_exact || are_equal(integer, {f64, convert(integer.dtype, f64, integer.bits)});
}

bool is_dash(std::string_view cell) { return cell == "-" || cell == "--" || cell == "–" || cell == "—"; }

bool is_surely_missing(std::string_view cell) {
  return std::ranges::find(sure_missing_marks, cell) != std::end(sure_missing_marks);
}

bool is_missing_mark(std::string_view cell) {
  return is_dash(cell) ||
         std::ranges::any_of(missing_marks, [&](std::string_view mark) { return equals_in_any_case(cell, mark); });
}

bool could_be_name(std::string_view mark) {
  return mark == "Na" || mark == "none" || mark == "nil" || mark == "missing" || mark == "Missing";
}

bool looks_like_value(std::string_view cell) {
  const size_t first = cell.find_first_of("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return is_missing_mark(cell) || (first != std::string::npos && cell[first] <= '9');
}

bool is_formatted_number(std::string_view cell) {
  constexpr size_t longest = 64;  // The matcher takes stack for each character.
  static const std::regex pattern = [] {
    const std::string currency = "(\\$|€|£|¥)";
    const std::string group_mark = "([,.' _]|’|\u00A0|\u202F)";
    // The last group has three digits, which tells 1.200.000 from a date. India's other groups have two.
    const std::string whole = fmt::format(R"((\d+|\d{{1,3}}({0}\d{{2,3}})*{0}\d{{3}}))", group_mark);
    return std::regex(fmt::format(R"(([-+]|−)?({0} ?-?)?{1}([.,]\d+)?({2}?{0})?)", currency, whole, "( |\u00A0)"));
  }();
  return cell.size() <= longest && std::regex_match(cell.begin(), cell.end(), pattern);
}

bool counts_from_zero(std::span<const std::string> cells, size_t width) {
  for (size_t column = 0; column < width; ++column)
    if (cells[column] != std::to_string(column)) return false;
  return true;
}

bool DecimalMarks::add(std::string_view number) {
  for (const char c : number) {
    has_points_ |= c == '.';
    has_commas_ |= c == ',';
  }
  return !(has_points_ && has_commas_);
}

}  // namespace tfc::files
