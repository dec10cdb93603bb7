// A table of numbers as one matrix, from a file as people and spreadsheets save it.

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/files/tables/cells.h"
#include "runtime/files/tables/matrix_layout.h"
#include "runtime/files/tables/rows.h"
#include "runtime/files/text.h"
#include "runtime/memory/array.h"
#include "runtime/memory/element.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

const char* advice_on(std::string_view unreadable_cell) {
  if (is_missing_mark(unreadable_cell)) return "; write nan for a missing value, or use load_table";
  if (is_formatted_number(unreadable_cell)) return "; save the table without thousands separators or currency signs";
  return "; load_table reads columns of text and dates";
}

/// One pass over the rows below the headings. It notes on its way what the warnings need.
class MatrixReader {
 public:
  /// With `only_integers`, it expects every cell to be an i64.
  MatrixReader(const MatrixLayout& layout, DType dtype, bool only_integers)
      : layout_(layout),
        only_integers_(only_integers),
        array_(host_array(dtype, {layout.most_rows, static_cast<int64_t>(layout.width)})) {}

  /// None as soon as a cell is not the integer that was expected.
  std::optional<Table> read(const Input& text) {
    RowReader rows(text, layout_.separator, is_matrix_comment);
    std::optional<int64_t> first_blank_line;
    while (const Row* row = rows.next()) {
      if (row->line < layout_.first_row.line) continue;
      if (is_blank_in_matrix(*row)) {
        if (!first_blank_line) first_blank_line = row->line;
        continue;
      }
      dropped_line_ = first_blank_line;
      if (!add_row(*row)) return std::nullopt;
    }
    array_.shape[0] = cell_count_ / static_cast<int64_t>(layout_.width);

    Table table{array_};
    for (const Warning& warning :
         {changed_integer(), dropped_row(), skipped_values(), numbered_columns(), split_decimals()})
      if (warning) table.warnings.push_back(*warning);
    return table;
  }

 private:
  using Warning = std::optional<std::string>;

  bool add_row(const Row& row) {
    check_quotes(row);
    if (row.filled_width() > layout_.width)
      fail("row {} has {} cells, but row {} has {}", row.line, row.filled_width(), layout_.first_row.line,
           layout_.width);
    for (size_t column = 0; column < layout_.width; ++column) {
      const Number number = number_at(row, column);
      if (only_integers_ && number.dtype != i64) return false;
      add_number(number, row.line, column);
    }
    // The digits after a decimal comma have no sign.
    could_be_decimals_ &=
        layout_.width == 2 && row.cells.size() == 2 && row.cells[1][0] >= '0' && row.cells[1][0] <= '9';
    return true;
  }

  Number number_at(const Row& row, size_t column) {
    if (column >= row.cells.size() || row.cells[column].empty())
      fail("row {}, column {} is empty; load_table reads an empty cell as NaN", row.line, column + 1);
    const std::string_view cell = row.cells[column];
    const std::optional<Number> number = number_in(cell, layout_.separator);
    if (!number) fail("row {}, column {}: '{:.40}' is not a number{}", row.line, column + 1, cell, advice_on(cell));
    if (!decimal_marks_.add(cell))
      fail(
          "row {}, column {}: '{:.40}' mixes points and commas with earlier cells; save the table without "
          "thousands separators",
          row.line, column + 1, cell);
    return *number;
  }

  /// Converts each cell on its own, so that an integer keeps its digits beside a column of fractions.
  void add_number(Number number, int64_t line, size_t column) {
    const DType dtype = array_.dtype;
    Bits bits = convert(number.dtype, dtype, number.bits);
    has_fractions_ |= number.dtype == f64;
    has_u64_ |= number.dtype == u64;
    if (number.dtype != f64) f64_keeps_all_ &= is_exact_in_f64(number);

    if (number.dtype != f64 && !are_equal(number, {dtype, bits})) {
      // An integer that does not fit wraps in a table of integers, and saturates among floats, as `astype` has it.
      if (!only_integers_ && is_integer(dtype)) bits = from_double(dtype, to_double(number.dtype, number.bits));
      if (!first_change_)
        first_change_ =
            fmt::format("row {}, column {}: the integer {} becomes {} in {}", line, column + 1,
                        element_to_string(number.dtype, number.bits), element_to_string(dtype, bits), name_of(dtype));
    }
    if (cell_count_ == most_cells_) fail("it changed while it was being read");
    write_element(dtype, array_.data, cell_count_++, bits);
  }

  // Each of the next five gives a warning if the table may not mean what was read.

  Warning changed_integer() const {
    if (!first_change_) return std::nullopt;
    const char* integer_dtype = has_u64_ ? "u64" : "i64";
    if (!has_fractions_) return fmt::format("{}; load(path, {}) keeps it", *first_change_, integer_dtype);
    if (f64_keeps_all_) return fmt::format("{}; load(path, f64) keeps it", *first_change_);
    return fmt::format("{}; load(path, {}) keeps it, but cuts the fractions off other cells", *first_change_,
                       integer_dtype);
  }

  Warning dropped_row() const {
    if (!dropped_line_) return std::nullopt;
    return fmt::format(
        "row {} has only empty cells and is dropped, so later rows move up; write nan in its cells, or delete it",
        *dropped_line_);
  }

  Warning skipped_values() const {
    if (!layout_.doubtful_heading) return std::nullopt;
    return fmt::format(
        "row {}: '{:.40}' is skipped as a heading, but may be data; write plain numbers or nan, or put # before it",
        layout_.doubtful_heading->line, text_of(*layout_.doubtful_heading));
  }

  /// pandas names columns so, unless it is told otherwise.
  Warning numbered_columns() const {
    if (layout_.width < 2 || layout_.name_count == layout_.width || only_integers_) return std::nullopt;
    if (!counts_from_zero(layout_.first_row.cells, layout_.width)) return std::nullopt;
    return fmt::format(
        "row {} counts 0, 1 and so on, as column names may, but is read as data; put # before it to skip it, or write "
        "0.0 to keep it",
        layout_.first_row.line);
  }

  Warning split_decimals() const {
    if (layout_.separator != ',' || layout_.name_count != 1 || !could_be_decimals_ || !only_integers_)
      return std::nullopt;
    return fmt::format(
        "row {}: '{:.40}' is read as two integers, but under one name it may be one number with a decimal comma; write "
        "decimal points, or name both columns",
        layout_.first_row.line, text_of(layout_.first_row));
  }

  std::string text_of(const Row& row) const {
    return fmt::format("{}", fmt::join(row.cells, std::string(1, layout_.separator)));
  }

  const MatrixLayout& layout_;
  const bool only_integers_;
  rt::Array array_;
  const int64_t most_cells_ = array_.numel();
  int64_t cell_count_ = 0;
  DecimalMarks decimal_marks_;
  bool has_fractions_ = false, has_u64_ = false, f64_keeps_all_ = true, could_be_decimals_ = true;
  std::optional<std::string> first_change_;
  std::optional<int64_t> dropped_line_;
};

}  // namespace

Table read_table(const Input& file, std::optional<DType> dtype, DType usual_float) {
  if (dtype && is_complex(*dtype))
    fail("a table cannot hold {}; load its parts, and join them with complex", name_of(*dtype));
  const Input text = as_utf8(file);
  const MatrixLayout layout = find_matrix_layout(text);
  if (layout.most_rows == 0) return {host_array(dtype.value_or(usual_float), {0, static_cast<int64_t>(layout.width)})};
  if (std::optional<Table> integers = MatrixReader(layout, dtype.value_or(i64), true).read(text)) return *integers;
  return *MatrixReader(layout, dtype.value_or(usual_float), false).read(text);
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
