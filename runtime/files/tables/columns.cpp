// A table as columns, each with a dtype of its own.

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/files/formats.h"
#include "runtime/files/tables/cells.h"
#include "runtime/files/tables/column_builder.h"
#include "runtime/files/tables/column_layout.h"
#include "runtime/files/tables/rows.h"
#include "runtime/files/text.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

/// A first pass over this many rows nearly always finds the dtypes, so that one pass over all is enough.
constexpr int64_t trial_rows = 1000;

/// Letter case matters only where it tells two columns apart.
size_t position_of_column(const std::vector<std::string>& names, const std::string& wanted) {
  if (const auto exact = std::ranges::find(names, wanted); exact != names.end()) return exact - names.begin();
  const auto is_alike = [&](const std::string& name) { return strcasecmp(name.c_str(), wanted.c_str()) == 0; };
  if (std::ranges::count_if(names, is_alike) == 1) return std::ranges::find_if(names, is_alike) - names.begin();
  const std::span shown(names.data(), std::min<size_t>(names.size(), 20));
  fail("it has no column '{}'; its columns are '{}'{}", wanted, fmt::join(shown, "', '"),
       shown.size() < names.size() ? " and more" : "");
}

class ColumnsReader {
 public:
  ColumnsReader(const Input& file, const ColumnOptions& options)
      : text_(as_utf8(file)),
        layout_(find_column_layout(text_, options.separator, options.has_header)),
        takes_all_(!options.names) {
    std::set<std::string> taken;
    builders_.reserve(takes_all_ ? layout_.names.size() : options.names->size());
    for (const std::string& name : takes_all_ ? layout_.names : *options.names) {
      if (!taken.insert(name).second) fail("the column '{}' is asked for twice", name);
      positions_.push_back(takes_all_ ? positions_.size() : position_of_column(layout_.names, name));
      builders_.emplace_back(name, layout_.separator);
    }
  }

  Columns read() {
    const int64_t most_rows = most_rows_in(text_, LineReader::count_lines(text_), layout_.names.size());
    std::vector<size_t> unsettled(builders_.size());
    std::iota(unsettled.begin(), unsettled.end(), 0);
    if (most_rows > trial_rows) read_rows(unsettled, trial_rows);
    const int64_t row_count = read_rows(unsettled, most_rows);
    while (true) {
      std::erase_if(unsettled, [&](size_t column) { return builders_[column].is_settled(); });
      if (unsettled.empty()) break;
      if (read_rows(unsettled, most_rows) != row_count) fail("it changed while it was being read");
    }
    check_decimal_marks();

    Columns result{.warnings = layout_.warnings};
    if (dashes_line_)
      result.warnings.push_back(fmt::format(
          "line {} has only dashes below the header, and is read as missing values; delete it if it gives units",
          *dashes_line_));
    while (takes_all_ && builders_.size() > layout_.named_width && builders_.back().has_only_missing_cells())
      builders_.pop_back();
    for (ColumnBuilder& builder : builders_) result.columns.push_back(builder.finish(row_count, result.warnings));
    if (first_trailing_blank_line_ && layout_.names.size() > 1)
      result.warnings.push_back(fmt::format(
          "from line {} on, its rows have only empty cells, and are read as missing values; delete them if they are "
          "not data",
          *first_trailing_blank_line_));
    return result;
  }

 private:
  /// Fills these builders, and gives the number of rows.
  int64_t read_rows(const std::vector<size_t>& columns, int64_t most_rows) {
    for (const size_t column : columns) builders_[column].begin_pass(most_rows);
    first_trailing_blank_line_.reset();
    RowReader rows(text_, layout_.separator);
    int64_t count = 0;
    while (const Row* row = rows.next()) {
      if (!layout_.is_data(*row)) continue;
      if (count == most_rows) break;
      for (const size_t column : columns) builders_[column].add(count, row->line, row->cells[positions_[column]]);
      const bool is_right_below_header = count == 0 && layout_.model_line < row->line;
      if (is_right_below_header && row->cells.size() > 1 && std::ranges::all_of(row->cells, is_dash))
        dashes_line_ = row->line;
      ++count;
      if (!row->is_blank()) {
        first_trailing_blank_line_.reset();
      } else if (!first_trailing_blank_line_) {
        first_trailing_blank_line_ = row->line;
      }
    }
    return count;
  }

  /// Where some numbers have points and others commas, one of the two groups thousands, and would be misread.
  void check_decimal_marks() const {
    std::optional<ColumnBuilder::Example> point, comma;
    for (const ColumnBuilder& builder : builders_) {
      if (!point) point = builder.number_with('.');
      if (!comma) comma = builder.number_with(',');
    }
    if (point && comma)
      fail(
          "'{:.40}' on line {} has a point, but '{:.40}' on line {} has a comma; save the table with one decimal mark, "
          "and without thousands separators",
          point->cell, point->line, comma->cell, comma->line);
  }

  const Input text_;
  const ColumnLayout layout_;
  const bool takes_all_;
  std::vector<size_t> positions_;  ///< Of each builder's cell in a row.
  std::vector<ColumnBuilder> builders_;
  std::optional<int64_t> dashes_line_, first_trailing_blank_line_;
};

}  // namespace

Columns read_columns(const Input& file, const ColumnOptions& options) {
  if (const std::optional<char> c = options.separator; c && (*c == '"' || *c == '\n' || *c == '\r' || (*c & 0x80)))
    fail("the separator must be an ASCII character other than a quote or a line end");
  return ColumnsReader(file, options).read();
}

}  // namespace tfc::files
