#include "runtime/files/tables/matrix_layout.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "runtime/files/tables/cells.h"
#include "runtime/files/text.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

using FilledCells = std::span<const std::string>;

bool has_only_separators(std::string_view text) { return text.find_first_not_of(" \t,;\"\x1A") == std::string::npos; }

bool has_unquoted(std::string_view line, char wanted) {
  const size_t first = line.find(wanted);
  if (first == std::string::npos || first < line.find('"')) return first != std::string::npos;
  bool is_quoted = false;
  for (const char c : line) {
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted && c == wanted) return true;
  }
  return false;
}

std::optional<char> separator_in(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  for (const char candidate : {';', '\t', ',', '|'})
    if (has_unquoted(line, candidate)) return candidate;
  if (trimmed(line).find(' ') != std::string::npos) return ' ';
  return std::nullopt;
}

struct LineSurvey {
  int64_t filled_count = 0;
  char separator = ' ';  ///< That of the last line which has one, since a title may hold any of them.
  std::string last_line;
};

LineSurvey survey_lines(const Input& text) {
  LineSurvey survey;
  LineReader lines(text);
  while (const std::optional<std::string_view> line = lines.next()) {
    if (is_matrix_comment(*line) || has_only_separators(*line)) continue;
    ++survey.filled_count;
    survey.separator = separator_in(*line).value_or(survey.separator);
    survey.last_line = *line;
  }
  return survey;
}

size_t width_of_line(const std::string& line, char separator) {
  // It may be the end of a quoted cell, and quotes make no difference to a row of numbers.
  std::string unquoted = line;
  std::erase(unquoted, '"');
  const Input text = Bytes(std::ranges::count(line, '"') % 2 == 0 ? line : unquoted);
  try {
    RowReader rows(text, separator);
    const Row* row = rows.next();
    return row ? row->filled_width() : 0;
  } catch (const Error&) {
    return 1;  // Reading the whole table meets the same open quote, and knows its line.
  }
}

/// A row of words and no number, or a short one that begins with words, such as "Results, 2024". A row such as
/// `NA,"1,200"` has no words: it is data that cannot be read, and skipping it would lose it silently.
bool is_heading(FilledCells cells, size_t width, char separator) {
  const auto is_number = [&](std::string_view cell) { return number_in(cell, separator).has_value(); };
  const auto is_words = [&](std::string_view cell) {
    return !cell.empty() && !is_number(cell) && !is_missing_mark(cell) && !is_formatted_number(cell);
  };
  if (std::ranges::none_of(cells, is_number)) return std::ranges::any_of(cells, is_words);
  return cells.size() != width && is_words(cells[0]);
}

/// Right below the names, a dash is the unit of a plain number. Elsewhere it marks a missing value.
bool could_be_units(FilledCells cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return cell.empty() || is_dash(cell); });
}

}  // namespace

MatrixLayout find_matrix_layout(const Input& text) {
  const LineSurvey survey = survey_lines(text);
  if (survey.filled_count == 0) fail("it is empty");
  const size_t last_width = width_of_line(survey.last_line, survey.separator);
  MatrixLayout layout{.separator = survey.separator, .width = last_width};

  RowReader rows(text, layout.separator, is_matrix_comment);
  std::map<size_t, Row> doubtful_by_width;
  int64_t heading_count = 0;
  bool follows_words = false;
  while (const Row* row = rows.next()) {
    if (is_blank_in_matrix(*row)) continue;
    const FilledCells cells(row->cells.data(), row->filled_width());
    const bool is_named_by_marks = heading_count == 0 && std::ranges::all_of(cells, could_be_name);
    const bool has_words = is_named_by_marks || is_heading(cells, last_width, layout.separator);
    // A misquoted row of numbers is one cell of words, and would vanish among the headings.
    if (row->is_misquoted && looks_like_value(cells[0])) check_quotes(*row);
    if (!has_words && !(follows_words && could_be_units(cells))) {
      // A last column with a name and no values is not just a stray separator.
      layout.width = row->cells.size() == layout.name_count ? layout.name_count : cells.size();
      // One more, for the start of a row that turns out to be short.
      layout.most_rows = most_rows_in(text, survey.filled_count, layout.width) + 1;
      layout.first_row = *row;
      if (doubtful_by_width.contains(layout.width)) layout.doubtful_heading = doubtful_by_width[layout.width];
      return layout;
    }
    if (heading_count > 0 && std::ranges::all_of(cells, looks_like_value))
      doubtful_by_width.try_emplace(cells.size(), *row);
    follows_words = has_words;
    layout.name_count = cells.size();
    ++heading_count;
  }
  if (heading_count > 2) fail("it has no row of numbers; load_table reads columns of text and dates");
  return layout;
}

bool is_matrix_comment(std::string_view line) {
  // A spreadsheet's errors, such as #N/A, begin with the same sign.
  return line.starts_with('#') && !line.starts_with("#n/a") && (line.size() == 1 || line[1] < 'A' || line[1] > 'Z');
}

bool is_blank_in_matrix(const Row& row) { return std::ranges::all_of(row.cells, has_only_separators); }

}  // namespace tfc::files
