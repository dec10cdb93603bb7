#include "runtime/files/tables/column_layout.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/files/tables/cells.h"
#include "runtime/files/tables/field.h"
#include "runtime/files/text.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

using RowSpan = std::span<const Row>;

constexpr size_t most_sample_rows = 1000;
/// Wide tables stop sooner, but not before they are past their titles.
constexpr size_t most_sample_cells = 100'000, least_sample_rows = 20;

[[noreturn]] void fail_on_width(const Row& row, int64_t model_line, size_t width) {
  check_quotes(row);
  const size_t count = row.cells.size();
  fail("line {} has {} cell{}, but line {} has {}", row.line, count, count == 1 ? "" : "s", model_line, width);
}

/// Whether the row is a comment. A `#` alone is not enough, since `#1` and `#ff0000` could be data.
bool is_column_comment(const Row& row) {
  const std::string& first = row.cells[0];
  return first == "#" || first.starts_with("# ") || first.starts_with("##");
}

/// The first rows that are not blank, as one separator cuts them.
class TableSample {
 public:
  TableSample(const Input& text, char separator) : separator(separator) {
    RowReader reader(text, separator);
    try {
      for (size_t cell_count = 0; rows.size() < most_sample_rows;) {
        const Row* row = reader.next();
        if (!row || (cell_count > most_sample_cells && rows.size() >= least_sample_rows)) break;
        if (row->is_blank()) continue;
        rows.push_back(*row);
        cell_count += row->cells.size();
      }
    } catch (const Error&) {
      // With another separator the quote may be fine. With this one, reading the data reports it.
      if (rows.empty()) throw;
    }
    find_width();
  }

  const char separator;
  std::vector<Row> rows;
  size_t width = 1;
  size_t support = 0;  ///< How many rows have that width, if it is more than 1.

  /// "inf" is more likely a name, as of inflation.
  bool is_value(std::string_view cell) const { return field_in(cell, separator).has_value() && cell != "inf"; }
  bool is_word(std::string_view cell) const {
    return field_in(cell, separator).kind == Field::Kind::word || could_be_name(cell);
  }
  bool has_values(const Row& row) const {
    return std::ranges::any_of(row.cells, [&](std::string_view cell) { return is_value(cell); });
  }
  bool has_words(const Row& row) const {
    return std::ranges::any_of(row.cells, [&](std::string_view cell) { return is_word(cell); });
  }
  bool has_only_names(const Row& row) const { return has_words(row) && !has_values(row); }

 private:
  /// The commonest width above 1, if at least half of the rows have it from its first one on.
  void find_width() {
    std::map<size_t, size_t> counts;
    for (const Row& row : rows)
      if (row.cells.size() > 1 && !is_column_comment(row)) ++counts[row.cells.size()];
    for (size_t position = 0; position < rows.size(); ++position) {
      const size_t candidate = rows[position].cells.size();
      const size_t count = std::exchange(counts[candidate], 0);
      const auto is_row = [](const Row& row) { return !is_column_comment(row); };
      if (count <= support || 2 * count < std::ranges::count_if(RowSpan(rows).subspan(position), is_row)) continue;
      // One row does not make titles of all those above it, unless it is data without words.
      if (count == 1 && position > 0 && has_words(rows[position])) continue;
      width = candidate;
      support = count;
    }
    // Where no width prevails, the first row's is the one that the others fail to have.
    const auto is_lone_cell = [](const Row& row) { return row.cells.size() == 1 && !row.is_misquoted; };
    if (support == 0 && !rows.empty() && std::ranges::none_of(rows, is_lone_cell)) width = rows[0].cells.size();
  }
};

/// Whether spaces separate the columns. It takes more evidence than other separators do, since spaces also occur within
/// one column of names or times, such as `Room 1`.
bool is_split_by_spaces(const TableSample& sample) {
  if (sample.support == 0) return false;
  const auto has_width = [&](const Row& row) { return row.cells.size() == sample.width; };
  const auto first = std::ranges::find_if(sample.rows, has_width);
  const auto last = std::find_if(sample.rows.rbegin(), sample.rows.rend(), has_width);
  if (!sample.has_values(*last)) return false;
  const bool is_one_time = sample.width == 2 && sample.is_value(last->cells[0] + ' ' + last->cells[1]);
  return !is_one_time && (!sample.has_words(*last) || first == sample.rows.begin() || sample.has_only_names(*first));
}

TableSample sample_with_best_separator(const Input& text) {
  // In a tie the comma comes last, since it also occurs within numbers and sentences.
  std::optional<TableSample> best;
  for (const char separator : {'\t', ';', '|', ','}) {
    TableSample sample(text, separator);
    if (sample.support > (best ? best->support : 0)) best.emplace(std::move(sample));
  }
  // A few titles may agree on a separator that the rows below them lack.
  TableSample spaced(text, ' ');
  if (is_split_by_spaces(spaced) && (!best || spaced.support > 2 * best->support + 1)) return spaced;
  return best ? *best : TableSample(text, ',');
}

/// The fewest cells that a header may have. It is less than the table's width if data rows end in a separator.
size_t least_header_width(const TableSample& sample) {
  size_t width = 1;
  for (const Row& row : sample.rows)
    if (row.cells.size() == sample.width) width = std::max(width, row.filled_width());
  return width;
}

bool has_word_above_values(const TableSample& sample, RowSpan table) {
  for (size_t column = 0; column < table[0].cells.size(); ++column) {
    if (!sample.is_word(table[0].cells[column])) continue;
    bool has_values = false, has_words = false;
    for (const Row& row : table.subspan(1)) {
      if (row.cells.size() != sample.width) continue;
      has_values |= sample.is_value(row.cells[column]);
      has_words |= sample.is_word(row.cells[column]);
    }
    if (has_values && !has_words) return true;
  }
  return false;
}

/// Finds the header, or else the first row of data.
class TableStart {
 public:
  explicit TableStart(const TableSample& sample) : sample_(sample), least_width_(least_header_width(sample)) {}

  /// The position of the first row that has the table's width.
  size_t first_that_fits() const {
    for (size_t position = 0; position < sample_.rows.size(); ++position)
      if (fits(position)) return position;
    return 0;
  }

  /// The same, but past any titles that have the table's width too. Those could be data, so they are skipped only if a
  /// header follows them.
  size_t past_titles() const {
    bool are_plainly_titles = true;
    for (size_t position = 0; position < std::min(sample_.rows.size(), first_that_fits() + most_titles); ++position) {
      if (!fits(position)) continue;
      const Row& row = sample_.rows[position];
      if (!may_be_title(position)) {
        const bool is_header = is_above_values(position) || (are_plainly_titles && names_every_column(row));
        return is_header ? position : first_that_fits();
      }
      are_plainly_titles &= is_padded(row) ? row.filled_width() == 1 : sample_.has_values(row);
    }
    return first_that_fits();
  }

 private:
  static constexpr size_t most_titles = 20;

  bool fits(size_t position) const {
    if (position >= sample_.rows.size() || sample_.rows[position].is_misquoted) return false;
    const size_t width = sample_.rows[position].cells.size();
    return width >= least_width_ && width <= sample_.width;
  }

  bool names_every_column(const Row& row) const {
    // The first may be the unnamed index of pandas or R.
    return sample_.has_only_names(row) && row.cells.size() >= least_width_ &&
           std::all_of(row.cells.begin() + 1, row.cells.begin() + least_width_,
                       [&](std::string_view cell) { return sample_.is_word(cell); });
  }

  bool is_above_values(size_t position) const {
    return fits(position + 1) && names_every_column(sample_.rows[position]) &&
           sample_.has_values(sample_.rows[position + 1]);
  }

  /// As a spreadsheet saves a title: `Orders,,,`.
  bool is_padded(const Row& row) const {
    return row.filled_width() < least_width_ && 2 * row.filled_width() <= sample_.width;
  }

  bool may_be_title(size_t position) const {
    const Row& row = sample_.rows[position];
    if (!sample_.has_words(row)) return false;
    if (is_padded(row) || is_column_comment(row)) return true;
    if (is_above_values(position) || !fits(position + 1)) return false;
    if (sample_.rows[position + 1].line > row.line + 1) return names_every_column(sample_.rows[position + 1]);
    // Without an empty line after it, `Orders, 2024` may still be told from a header. So may a title above one column.
    return (sample_.width == 1 || sample_.has_values(row)) && is_above_values(position + 1) &&
           has_word_above_values(sample_, RowSpan(sample_.rows).subspan(position + 1));
  }

  const TableSample& sample_;
  const size_t least_width_;
};

bool is_year(std::string_view cell) { return cell.size() == 4 && cell >= "1700" && cell <= "2200"; }

/// Such as `Country,1960,1961`, or `,0,1` from pandas.
bool has_numbers_as_names(const TableSample& sample, RowSpan table) {
  const auto has_rising_years = [&](const Row& row) {
    std::vector<std::string_view> values;
    for (const std::string& cell : row.cells)
      if (sample.is_value(cell)) values.push_back(cell);
    return values.size() >= 2 && std::ranges::all_of(values, is_year) &&
           std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
  };
  const std::span<const std::string> cells = table[0].cells;
  if (cells.size() > 2 && cells[0].empty() && counts_from_zero(cells.subspan(1), cells.size() - 1)) return true;
  return table.size() > 1 && has_rising_years(table[0]) && std::ranges::none_of(table.subspan(1), has_rising_years);
}

bool guess_header(const TableSample& sample, RowSpan table, std::vector<std::string>& warnings) {
  const Row& first = table[0];
  if (sample.has_only_names(first) || has_numbers_as_names(sample, table)) return true;
  if (has_word_above_values(sample, table)) {
    warnings.push_back(fmt::format(
        "line {} has values as well as words, and is read as the header; say header=True or header=False", first.line));
    return true;
  }
  if (sample.width > 1 && counts_from_zero(first.cells, first.cells.size()))
    warnings.push_back(fmt::format(
        "line {} counts 0, 1 and so on, as column names may, but is read as data; say header=True or header=False",
        first.line));
  return false;
}

/// A row above the table that has another width may be a title, or may be the table's own damaged start.
void check_titles(const TableSample& sample, size_t start, std::vector<std::string>& warnings) {
  const Row& first = sample.rows[start];
  const bool has_names =
      sample.has_only_names(first) || has_numbers_as_names(sample, RowSpan(sample.rows).subspan(start));
  for (const Row& row : RowSpan(sample.rows).first(start)) {
    if (is_column_comment(row)) continue;
    if (row.is_misquoted && !has_names) check_quotes(row);
    const bool is_lone_cell = row.filled_width() == 1;
    if (!sample.has_words(row) && !(is_lone_cell && has_names)) fail_on_width(row, first.line, sample.width);
    if (row.cells.size() == 1 && sample.width == 1 && row.line + 1 == first.line)
      warnings.push_back(fmt::format(
          "line {} is read as the header and line {} as a title, though they may be a word among the data and its "
          "header; put an empty line below a title",
          first.line, row.line));
    if (has_names || is_lone_cell) continue;
    if (!sample.has_values(row)) fail_on_width(first, row.line, row.cells.size());
    warnings.push_back(fmt::format("line {} has {} cells where line {} has {}, and is skipped as a title", row.line,
                                   row.cells.size(), first.line, sample.width));
  }
}

/// Below one name, rows such as `1,5` may be a single column.
bool could_be_decimal_commas(const TableSample& sample, size_t start) {
  const auto is_one_number = [](const Row& row) {
    return row.cells.size() == 2 && number_in(row.cells[0] + ',' + row.cells[1], ';');
  };
  return sample.separator == ',' && start > 0 && sample.rows[start - 1].cells.size() == 1 &&
         !is_column_comment(sample.rows[start - 1]) &&
         std::ranges::all_of(RowSpan(sample.rows).subspan(start), is_one_number);
}

/// A repeated name gets a suffix, as in pandas: a, a.1, a.2.
std::vector<std::string> distinct_names(std::vector<std::string> names) {
  std::set<std::string> taken(names.begin(), names.end()), used;
  std::map<std::string, int> repeats;
  for (size_t column = 0; column < names.size(); ++column) {
    const bool is_unnamed = names[column].empty();
    const std::string name = is_unnamed ? std::to_string(column) : names[column];
    names[column] = name;
    if (!is_unnamed && used.insert(name).second) continue;
    while (!taken.insert(names[column]).second) names[column] = fmt::format("{}.{}", name, ++repeats[name]);
  }
  return names;
}

}  // namespace

bool ColumnLayout::is_data(const Row& row) const {
  if (row.line < first_data_line) return false;
  if (row.cells.size() == names.size() && !row.is_misquoted) return true;
  if (row.is_blank() || is_column_comment(row)) return false;
  fail_on_width(row, model_line, names.size());
}

ColumnLayout find_column_layout(const Input& text, std::optional<char> separator, std::optional<bool> has_header) {
  if (text.start(4096).find('\0') != std::string::npos) fail("it holds zero bytes, so it is not a table in UTF-8");
  const TableSample sample = separator ? TableSample(text, *separator) : sample_with_best_separator(text);
  if (sample.rows.empty()) fail("it is empty");
  const size_t start = has_header == false ? TableStart(sample).first_that_fits() : TableStart(sample).past_titles();
  const RowSpan table = RowSpan(sample.rows).subspan(start);
  check_quotes(table[0]);

  ColumnLayout layout{.separator = sample.separator, .named_width = sample.width, .model_line = table[0].line};
  check_titles(sample, start, layout.warnings);
  if (!separator && could_be_decimal_commas(sample, start))
    layout.warnings.push_back(fmt::format(
        "line {} is read as two integers, but under one name it may be one number with a decimal comma; say "
        "separator=',' or separator=';'",
        table[0].line));

  if (has_header ? *has_header : guess_header(sample, table, layout.warnings)) {
    if (!std::ranges::all_of(table[0].cells, is_utf8)) fail("line {} is not UTF-8; save the table so", table[0].line);
    layout.names = table[0].cells;
    layout.named_width = table[0].filled_width();
    layout.first_data_line = table[0].line + 1;
    if (table[0].cells.size() != sample.width && table.size() > 1) layout.model_line = table[1].line;
  } else {
    // Blank rows that begin a table without titles are missing values, like any later ones.
    layout.first_data_line = start == 0 ? 1 : table[0].line;
  }
  layout.names.resize(sample.width);
  layout.names = distinct_names(std::move(layout.names));
  return layout;
}

}  // namespace tfc::files
