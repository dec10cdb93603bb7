#include "runtime/files/table_rows.h"

#include <algorithm>

namespace tfc::files {
namespace {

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

}  // namespace

// Numbers are ASCII, so of UTF-16 the low bytes are enough.
std::string as_bytes(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const bool big_endian = text.starts_with("\xFE\xFF");
  if (!big_endian && !text.starts_with("\xFF\xFE")) return std::string(text);
  std::string narrow;
  for (size_t i = 2; i + 1 < text.size(); i += 2) narrow += text[i + !big_endian] == 0 ? text[i + big_endian] : '?';
  return narrow;
}

Rows rows_of(std::string_view text) {
  Rows rows;
  for (int64_t number = 1; !text.empty(); ++number) {
    // A spreadsheet's errors, such as #N/A, begin with the same sign.
    const bool is_comment =
        text.starts_with('#') && !text.starts_with("#n/a") && (text.size() == 1 || text[1] < 'A' || text[1] > 'Z');
    const std::string_view line = is_comment ? text.substr(0, text.find_first_of("\r\n")) : first_row(text);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
    if (is_comment) continue;
    const bool is_blank = line.find_first_not_of(" \t,;\"\x1A") == std::string::npos;
    if (!is_blank) {
      rows.filled.push_back({number, line});
    } else if (!line.empty()) {
      rows.blank.push_back({number, line});
    }
  }
  return rows;
}

// Looks from the end, since a title may hold any of them.
char separator_of(const std::vector<Row>& rows) {
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    const std::string_view text = row->text.substr(0, row->text.find_last_not_of(" \t") + 1);
    for (const char* candidate : {";", "\t", ",", "|"})
      if (find_unquoted(text, candidate) < text.size()) return *candidate;
    if (trimmed(text).find(' ') != std::string::npos) break;
  }
  return ' ';
}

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

}  // namespace tfc::files
