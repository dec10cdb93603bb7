// A table as columns, each with a dtype of its own.

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/fail.h"
#include "runtime/files/formats.h"
#include "runtime/files/tables/column_builder.h"
#include "runtime/files/tables/column_layout.h"
#include "runtime/files/tables/rows.h"
#include "runtime/files/text.h"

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

int64_t count_lines(const Input& text) {
  LineReader lines(text);
  while (lines.next()) continue;
  return lines.number();
}

class ColumnsReader {
 public:
  ColumnsReader(const Input& file, const ColumnOptions& options)
      : text_(as_utf8(file)),
        layout_(find_column_layout(text_, options.separator, options.has_header)),
        takes_all_(!options.names) {
    std::set<std::string> taken;
    for (const std::string& name : takes_all_ ? layout_.names : *options.names) {
      if (!taken.insert(name).second) fail("the column '{}' is asked for twice", name);
      positions_.push_back(takes_all_ ? positions_.size() : position_of_column(layout_.names, name));
      builders_.emplace_back(name, layout_.separator);
    }
  }

  Columns read() {
    const int64_t most_rows = most_rows_in(text_, count_lines(text_), layout_.names.size());
    if (most_rows > trial_rows) read_rows(trial_rows);
    int64_t row_count = 0;
    do {
      row_count = read_rows(most_rows);
    } while (!std::ranges::all_of(builders_, &ColumnBuilder::is_settled));
    check_decimal_marks();

    Columns result{.warnings = layout_.warnings};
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
  /// Gives how many there were.
  int64_t read_rows(int64_t most_rows) {
    for (ColumnBuilder& builder : builders_) builder.begin_pass(most_rows);
    first_trailing_blank_line_.reset();
    RowReader rows(text_, layout_.separator);
    int64_t count = 0;
    while (const Row* row = rows.next()) {
      if (!layout_.is_data(*row)) continue;
      if (count == most_rows) break;
      auto position = positions_.begin();
      for (ColumnBuilder& builder : builders_) builder.add(count, row->line, row->cells[*position++]);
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
  std::deque<ColumnBuilder> builders_;
  std::optional<int64_t> first_trailing_blank_line_;
};

}  // namespace

Columns read_columns(const Input& file, const ColumnOptions& options) {
  if (const std::optional<char> c = options.separator; c && (*c == '"' || *c == '\n' || *c == '\r' || (*c & 0x80)))
    fail("the separator must be an ASCII character other than a quote or a line end");
  return ColumnsReader(file, options).read();
}

}  // namespace tfc::files
