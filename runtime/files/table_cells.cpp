#include "runtime/files/table_cells.h"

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

}  // namespace

std::optional<Number> number_in(std::string_view cell, char separator) {
  std::string text(cell.substr(cell.starts_with('+') && !cell.starts_with("+-")));
  if (text.starts_with("\xE2\x88\x92")) text.replace(0, 3, "-");
  // Beside semicolons a comma is a decimal one. Elsewhere "1,234" could also be a thousand, and is refused.
  const size_t comma = text.find(',');
  const bool may_group =
      comma != std::string::npos && text.size() - comma == 4 && !text.starts_with("0,") && !text.starts_with("-0,");
  if (comma != std::string::npos && (separator == ';' || !may_group)) text[comma] = '.';

  const auto read = [&](auto& number) {
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return rest == text.data() + text.size() ? error : std::errc::invalid_argument;
  };
  if (int64_t integer = 0; read(integer) == std::errc()) return Number{i64, static_cast<Bits>(integer)};
  if (uint64_t large = 0; read(large) == std::errc()) return Number{u64, large};
  double real = 0;
  const std::errc error = read(real);
  if (error == std::errc::invalid_argument) return {};
  // Such as 1e999 and 1e-999, which round to infinity and 0.
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  if (error != std::errc()) real = strtod_l(text.c_str(), nullptr, plain);
  return Number{f64, std::bit_cast<Bits>(real)};
}

bool are_equal(Number a, Number b) { return exact_value(a) == exact_value(b); }

bool is_dash(std::string_view cell) { return cell == "-" || cell == "--" || cell == "–" || cell == "—"; }

bool is_missing_mark(std::string_view cell) {
  std::string lower(cell);
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return is_dash(cell) || std::ranges::find(missing_marks, lower) != std::end(missing_marks);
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

}  // namespace tfc::files
