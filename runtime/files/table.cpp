// Tables of numbers, as people and spreadsheets save them.

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cstdlib>

#include "runtime/array.h"
#include "runtime/element.h"
#include "runtime/fail.h"
#include "runtime/files/formats.h"

namespace tfc::files {
namespace {

using Cells = std::vector<std::string_view>;

struct Row {
  int64_t number;  ///< As a spreadsheet counts, from 1.
  std::string_view text;
};

/// Numbers are ASCII, so of UTF-16 the low bytes are enough.
std::string as_bytes(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const bool big_endian = text.starts_with("\xFE\xFF");
  if (!big_endian && !text.starts_with("\xFF\xFE")) return std::string(text);
  std::string narrow;
  for (size_t i = 2; i + 1 < text.size(); i += 2) narrow += text[i + !big_endian] == 0 ? text[i + big_endian] : '?';
  return narrow;
}

/// The first of `wanted` outside quotes, or the size.
size_t find_unquoted(std::string_view text, std::string_view wanted) {
  bool quoted = false;
  const auto ends = [&](char c) {
    quoted ^= c == '"';
    return !quoted && wanted.find(c) != std::string::npos;
  };
  return std::ranges::find_if(text, ends) - text.begin();
}

std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (size_t size = 0; size != cell.size();) {
    size = cell.size();
    cell.remove_prefix(cell.starts_with(no_break_space) ? 2 : std::min(cell.find_first_not_of(" \t\""), size));
    cell = cell.substr(0, cell.ends_with(no_break_space) ? cell.size() - 2 : cell.find_last_not_of(" \t\"") + 1);
  }
  return cell;
}

/// A quoted cell may hold line breaks, but a quote that nothing closes, as in `5"`, does not extend its row.
std::string_view first_row(std::string_view text) {
  const std::string_view row = text.substr(0, find_unquoted(text, "\r\n"));
  return std::ranges::count(row, '"') % 2 == 0 ? row : row.substr(0, row.find_first_of("\r\n"));
}

/// Without those that are empty or comments.
std::vector<Row> rows_of(std::string_view text) {
  std::vector<Row> rows;
  for (int64_t number = 1; !text.empty(); ++number) {
    // A spreadsheet's errors, such as #N/A, begin with the same sign.
    const bool is_comment = text.starts_with('#') && (text.size() == 1 || text[1] < 'A' || text[1] > 'Z');
    const std::string_view line = is_comment ? text.substr(0, text.find_first_of("\r\n")) : first_row(text);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
    if (!is_comment && line.find_first_not_of(" \t,;\"\x1A") != std::string::npos) rows.push_back({number, line});
  }
  return rows;
}

/// Looks from the end, since a title may hold any of them.
char separator_of(const std::vector<Row>& rows) {
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    const std::string_view text = row->text.substr(0, row->text.find_last_not_of(" \t") + 1);
    for (const char* candidate : {";", "\t", ",", "|"})
      if (find_unquoted(text, candidate) < text.size()) return *candidate;
    if (trimmed(text).find(' ') != std::string::npos) break;
  }
  return ' ';
}

/// Without empty ones at the end.
Cells cells_of(std::string_view row, char separator) {
  Cells cells;
  while (!row.empty()) {
    const size_t end = find_unquoted(row, {&separator, 1});
    if (const std::string_view cell = trimmed(row.substr(0, end)); separator != ' ' || !cell.empty())
      cells.push_back(cell);
    row.remove_prefix(std::min(end + 1, row.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

struct Number {
  double real;
  std::optional<int64_t> integer;
};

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
  if (int64_t integer = 0; read(integer) == std::errc()) return Number{static_cast<double>(integer), integer};
  double real = 0;
  const std::errc error = read(real);
  if (error == std::errc::invalid_argument) return {};
  // Such as 1e999 and 1e-999, which round to infinity and 0.
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  return Number{error == std::errc() ? real : strtod_l(text.c_str(), nullptr, plain), {}};
}

/// A row with no number, or a short one that begins with words, such as "Results, 2024".
bool is_heading(const Cells& cells, size_t width, char separator) {
  const auto is_number = [&](std::string_view cell) { return number_in(cell, separator).has_value(); };
  return std::ranges::none_of(cells, is_number) || (cells.size() != width && !cells[0].empty() && !is_number(cells[0]));
}

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

}  // namespace

HostArray read_table(const Bytes& file) {
  const std::string text = as_bytes(file.view());
  const std::vector<Row> rows = rows_of(text);
  if (rows.empty()) fail("it is empty");
  const char separator = separator_of(rows);
  const size_t last_width = cells_of(rows.back().text, separator).size();
  const auto first = std::ranges::find_if(
      rows, [&](const Row& row) { return !is_heading(cells_of(row.text, separator), last_width, separator); });
  if (first == rows.end()) {
    if (rows.size() > 2) fail("it has no row of numbers");
    return {f32, {0, static_cast<int64_t>(last_width)}, {}};
  }

  // A last column with a name and no values is not just a stray separator.
  const size_t named = first == rows.begin() ? 0 : cells_of(first[-1].text, separator).size();
  const bool reaches_names = separator != ' ' && std::ranges::count(first->text, separator) + 1 == named;
  const size_t width = reaches_names ? named : cells_of(first->text, separator).size();
  bool has_points = false, has_commas = false;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  for (const Row& row : std::span(first, rows.end())) {
    const Cells cells = cells_of(row.text, separator);
    if (cells.size() > width)
      fail("row {} has {} cells, but row {} has {}", row.number, cells.size(), first->number, width);
    for (size_t column = 0; column < width; ++column) {
      if (column >= cells.size() || cells[column].empty()) fail("row {}, column {} is empty", row.number, column + 1);
      const std::optional<Number> number = number_in(cells[column], separator);
      if (!number) fail("row {}, column {}: '{:.40}' is not a number", row.number, column + 1, cells[column]);
      has_points |= cells[column].find('.') != std::string::npos;
      has_commas |= cells[column].find(',') != std::string::npos;
      if (has_points && has_commas)
        fail(
            "row {}, column {}: '{:.40}' mixes points and commas with earlier cells; save the table without "
            "thousands separators",
            row.number, column + 1, cells[column]);
      reals.push_back(number->real);
      if (number->integer) integers.push_back(*number->integer);
    }
  }
  const bool all_whole = integers.size() == reals.size();
  return {all_whole ? i64 : f64,
          {rows.end() - first, static_cast<int64_t>(width)},
          all_whole ? bytes_of(integers) : bytes_of(reals)};
}

std::string write_table(const HostArray& array, char separator) {
  if (array.shape.size() > 2) fail("a table has at most two axes, but got {}", rt::describe(array.dtype, array.shape));
  const int64_t width = array.shape.size() == 2 ? array.shape[1] : 1;
  std::string out;
  for (int64_t i = 0; i < array.data.size() / size_of(array.dtype); ++i) {
    const Bits bits = read_element(array.dtype, array.data.view().data(), i);
    const std::string cell = element_to_string(array.dtype == bool_ ? u8 : array.dtype, bits);
    out += cell;
    if (is_float(array.dtype) && cell.find_first_not_of("-0123456789") == std::string::npos) out += ".0";
    out += (i + 1) % width == 0 ? '\n' : separator;
  }
  return out;
}

}  // namespace tfc::files
