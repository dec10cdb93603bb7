// Tables of numbers, as people and spreadsheets save them.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/array.h"
#include "runtime/element.h"
#include "runtime/fail.h"
#include "runtime/files/formats.h"
#include "runtime/files/table_cells.h"
#include "runtime/files/table_rows.h"

namespace tfc::files {
namespace {

/// A row of words and no number, or a short one that begins with words, such as "Results, 2024". A row such as
/// `NA,"1,200"` has no words: it is data that cannot be read, and skipping it would lose it silently.
bool is_heading(const Cells& cells, size_t width, char separator) {
  const auto is_number = [&](std::string_view cell) { return number_in(cell, separator).has_value(); };
  const auto is_words = [&](std::string_view cell) {
    return !cell.empty() && !is_number(cell) && !is_missing_mark(cell) && !is_formatted_number(cell);
  };
  if (cells.empty()) return true;
  if (std::ranges::none_of(cells, is_number)) return std::ranges::any_of(cells, is_words);
  return cells.size() != width && is_words(cells[0]);
}

/// Right below the names, a dash is the unit of a plain number. Elsewhere it marks a missing value.
bool could_be_units(const Cells& cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return cell.empty() || is_dash(cell); });
}

/// The rows below the headings.
struct Body {
  std::span<const Row> rows;
  char separator;
  size_t width;
  size_t names;  ///< The cells in the last heading; 0 if there is none.
};

Body find_body(const std::vector<Row>& rows) {
  const char separator = separator_of(rows);
  const size_t last_width = cells_of(rows.back().text, separator).size();
  auto first = rows.begin();
  for (bool follows_words = false; first != rows.end(); ++first) {
    const Cells cells = cells_of(first->text, separator);
    const bool is_named_by_marks = first == rows.begin() && std::ranges::all_of(cells, could_be_name);
    const bool has_words = is_named_by_marks || is_heading(cells, last_width, separator);
    if (!has_words && !(follows_words && could_be_units(cells))) break;
    follows_words = has_words;
  }
  if (first == rows.end()) {
    if (rows.size() > 2) fail("it has no row of numbers");
    return {{}, separator, last_width, last_width};
  }
  // A last column with a name and no values is not just a stray separator.
  const size_t names = first == rows.begin() ? 0 : cells_of(first[-1].text, separator).size();
  const bool reaches_names = separator != ' ' && std::ranges::count(first->text, separator) + 1 == names;
  const size_t width = reaches_names ? names : cells_of(first->text, separator).size();
  return {std::span(first, rows.end()), separator, width, names};
}

const char* advice_on(std::string_view unreadable_cell) {
  if (is_missing_mark(unreadable_cell)) return "; write nan for a missing value";
  if (is_formatted_number(unreadable_cell)) return "; save the table without thousands separators or currency signs";
  return "";
}

/// Row by row.
std::vector<Number> read_numbers(const Body& body) {
  bool has_points = false, has_commas = false;
  std::vector<Number> numbers;
  for (const Row& row : body.rows) {
    const Cells cells = cells_of(row.text, body.separator);
    if (cells.size() > body.width)
      fail("row {} has {} cells, but row {} has {}", row.number, cells.size(), body.rows[0].number, body.width);
    for (size_t column = 0; column < body.width; ++column) {
      if (column >= cells.size() || cells[column].empty()) fail("row {}, column {} is empty", row.number, column + 1);
      const std::string_view cell = cells[column];
      const std::optional<Number> number = number_in(cell, body.separator);
      if (!number) fail("row {}, column {}: '{:.40}' is not a number{}", row.number, column + 1, cell, advice_on(cell));
      has_points |= cell.find('.') != std::string::npos;
      has_commas |= cell.find(',') != std::string::npos;
      if (has_points && has_commas)
        fail(
            "row {}, column {}: '{:.40}' mixes points and commas with earlier cells; save the table without "
            "thousands separators",
            row.number, column + 1, cell);
      numbers.push_back(*number);
    }
  }
  return numbers;
}

bool are_all_i64(std::span<const Number> numbers) {
  return std::ranges::all_of(numbers, [](Number number) { return number.dtype == i64; });
}

/// Converts each cell on its own, so that an integer keeps its digits beside a column of fractions.
HostArray converted(const Body& body, std::span<const Number> numbers, DType dtype) {
  const bool is_integer_table = are_all_i64(numbers);
  std::string data(numbers.size() * size_of(dtype), '\0');
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Number number = numbers[i];
    Bits bits = convert(number.dtype, dtype, number.bits);
    // An integer that does not fit wraps in a table of integers, and saturates among floats, as `astype` has it.
    const bool saturates =
        !is_integer_table && is_integer(dtype) && is_integer(number.dtype) && !are_equal(number, {dtype, bits});
    if (saturates) bits = from_double(dtype, to_double(number.dtype, number.bits));
    write_element(dtype, data.data(), static_cast<int64_t>(i), bits);
  }
  return {dtype, {std::ssize(body.rows), static_cast<int64_t>(body.width)}, std::move(data)};
}

/// How to load the integers unchanged.
std::string advice_on_integers(std::span<const Number> numbers) {
  const auto f64_keeps = [](Number number) {
    return number.dtype == f64 || are_equal(number, {f64, convert(number.dtype, f64, number.bits)});
  };
  const auto has_dtype = [&](DType dtype) { return std::ranges::count(numbers, dtype, &Number::dtype) > 0; };
  const char* integer_dtype = has_dtype(u64) ? "u64" : "i64";
  if (!has_dtype(f64)) return fmt::format("load(path, {}) keeps it", integer_dtype);
  if (std::ranges::all_of(numbers, f64_keeps)) return "load(path, f64) keeps it";
  return fmt::format("load(path, {}) keeps it, but cuts the fractions off other cells", integer_dtype);
}

// Each of the next five gives a warning if the table may not mean what was read.

using Warning = std::optional<std::string>;

Warning changed_integer(const Body& body, std::span<const Number> numbers, const HostArray& array) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Number written = numbers[i];
    const Number stored{array.dtype, read_element(array.dtype, array.data.view().data(), static_cast<int64_t>(i))};
    if (written.dtype == f64 || are_equal(written, stored)) continue;
    return fmt::format("row {}, column {}: the integer {} becomes {} in {}; {}", body.rows[i / body.width].number,
                       i % body.width + 1, element_to_string(written.dtype, written.bits),
                       element_to_string(stored.dtype, stored.bits), name_of(stored.dtype),
                       advice_on_integers(numbers));
  }
  return std::nullopt;
}

Warning dropped_row(const Body& body, const std::vector<Row>& blank_rows) {
  for (const Row& row : blank_rows) {
    const bool is_among_data = row.number > body.rows.front().number && row.number < body.rows.back().number;
    // A missing value in a table of one column is written as "".
    const bool has_cells = row.text.find_first_of(body.separator == '\t' ? ",;\"\t" : ",;\"") != std::string::npos;
    if (is_among_data && has_cells)
      return fmt::format(
          "row {} has only empty cells and is dropped, so later rows move up; write nan in its cells, or delete it",
          row.number);
  }
  return std::nullopt;
}

/// Below a first heading, a row such as `-,-` or `5%,10%` could be units or data.
Warning skipped_values(const Body& body, const std::vector<Row>& rows) {
  for (const Row& row : std::span(rows.data(), body.rows.data()).subspan(body.names > 0 ? 1 : 0)) {
    const Cells cells = cells_of(row.text, body.separator);
    if (cells.size() == body.width && std::ranges::all_of(cells, looks_like_value))
      return fmt::format(
          "row {}: '{:.40}' is skipped as a heading, but may be data; write plain numbers or nan, or put # before it",
          row.number, row.text);
  }
  return std::nullopt;
}

/// pandas names columns so, unless it is told otherwise.
Warning numbered_columns(const Body& body, std::span<const Number> numbers) {
  if (body.width < 2 || body.names == body.width || are_all_i64(numbers)) return std::nullopt;
  for (size_t column = 0; column < body.width; ++column)
    if (numbers[column].dtype != i64 || numbers[column].bits != column) return std::nullopt;
  return fmt::format(
      "row {} counts 0, 1 and so on, as column names may, but is read as data; put # before it to skip it, or write "
      "0.0 to keep it",
      body.rows[0].number);
}

Warning split_decimals(const Body& body, std::span<const Number> numbers) {
  if (body.separator != ',' || body.names != 1 || body.width != 2 || !are_all_i64(numbers)) return std::nullopt;
  const auto could_be_one_number = [](const Row& row) {
    return number_in(cells_of(row.text, ';')[0], ';').has_value();
  };
  if (!std::ranges::all_of(body.rows, could_be_one_number)) return std::nullopt;
  return fmt::format(
      "row {}: '{:.40}' is read as two integers, but under one name it may be one number with a decimal comma; write "
      "decimal points, or name both columns",
      body.rows[0].number, body.rows[0].text);
}

}  // namespace

Table read_table(const Bytes& file, std::optional<DType> dtype, DType usual_float) {
  if (dtype && is_complex(*dtype))
    fail("a table cannot hold {}; load its parts, and join them with complex", name_of(*dtype));
  const std::string text = as_bytes(file.view());
  const Rows rows = rows_of(text);
  if (rows.filled.empty()) fail("it is empty");
  const Body body = find_body(rows.filled);
  if (body.rows.empty()) return {converted(body, {}, dtype.value_or(usual_float))};

  const std::vector<Number> numbers = read_numbers(body);
  Table table{converted(body, numbers, dtype.value_or(are_all_i64(numbers) ? i64 : usual_float))};
  for (const Warning& warning :
       {changed_integer(body, numbers, table.array), dropped_row(body, rows.blank), skipped_values(body, rows.filled),
        numbered_columns(body, numbers), split_decimals(body, numbers)})
    if (warning) table.warnings.push_back(*warning);
  return table;
}

std::string write_table(const HostArray& array, char separator) {
  if (is_complex(array.dtype)) fail("a table cannot hold {}; use .npy, or save its parts", name_of(array.dtype));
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
