#include "runtime/files/tables/rows.h"

#include <algorithm>
#include <new>
#include <optional>

#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

// Without these, a quote that is left open would silently swallow every row up to the next quote.
constexpr unsigned char strict_options = CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL;

/// DOS ends a file with Ctrl-Z.
bool is_empty_line(std::string_view line, char separator) {
  return std::ranges::all_of(line, [&](char c) { return c == ' ' || c == '\x1A' || (c == '\t' && separator != c); });
}

}  // namespace

size_t Row::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

void check_quotes(const Row& row) {
  if (row.is_misquoted)
    fail("line {} has a quote that is not closed where its cell ends; write a quote within a cell as \"\"", row.line);
}

RowReader::RowReader(const Input& text, char separator, LineTest is_comment)
    : lines_(text), separator_(separator), is_comment_(is_comment) {
  csv_init(&parser_, strict_options);
  csv_set_delim(&parser_, separator);
  // Its buffer grows by this much at a time, and after an open quote it may have to hold the rest of the file.
  csv_set_blk_size(&parser_, size_t{1} << 20);
}

const Row* RowReader::next() {
  std::optional<std::string_view> line = lines_.next();
  while (line && (is_empty_line(*line, separator_) || (is_comment_ && is_comment_(*line)))) line = lines_.next();
  if (!line) return nullptr;

  row_.line = lines_.number();
  row_.is_misquoted = false;
  has_row_ended_ = false;
  cell_count_ = 0;
  for (; line; line = lines_.next()) {
    std::string without_tabs;
    if (separator_ == ' ' && line->find('\t') != std::string::npos) {
      without_tabs = *line;
      std::ranges::replace(without_tabs, '\t', ' ');
      line = without_tabs;
    }
    if (!split(*line) || !split("\n")) {
      if (lines_.number() != row_.line) break;
      csv_fini(&parser_, nullptr, nullptr, nullptr);
      row_.cells.assign(1, std::string(*line));
      row_.is_misquoted = true;
      return &row_;
    }
    if (has_row_ended_) {
      row_.cells.resize(cell_count_);
      return &row_;
    }
  }
  fail("line {} has a quote that is not closed", row_.line);
}

bool RowReader::split(std::string_view text) {
  const auto on_cell = [](void* cell, size_t size, void* self) {
    static_cast<RowReader*>(self)->add_cell(static_cast<const char*>(cell), size);
  };
  const auto on_row = [](int, void* self) { static_cast<RowReader*>(self)->has_row_ended_ = true; };
  while (true) {
    text.remove_prefix(csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this));
    if (text.empty()) return true;
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    if (parser_.quoted) return false;
    // The strict parser also stops at a quote within a plain cell, as in `5"`, which is harmless.
    csv_set_opts(&parser_, CSV_EMPTY_IS_NULL);
    text.remove_prefix(csv_parse(&parser_, text.data(), 1, on_cell, on_row, this));
    csv_set_opts(&parser_, strict_options);
  }
}

void RowReader::add_cell(const char* text, size_t size) {
  const bool is_between_spaces = separator_ == ' ' && !text;
  if (is_between_spaces) return;
  if (cell_count_ == row_.cells.size()) row_.cells.emplace_back();
  // Faster than assigning, which first looks for an overlap.
  std::string& cell = row_.cells[cell_count_++];
  cell.clear();
  cell.append(trimmed({text, size}));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  while (true) {
    if (text.starts_with(' ') || text.starts_with('\t')) {
      text.remove_prefix(1);
    } else if (text.ends_with(' ') || text.ends_with('\t')) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      return text;
    }
  }
}

int64_t most_rows_in(const Input& text, int64_t line_count, size_t width) {
  // Each cell but the very last has a separator or a line end after it.
  return std::min<int64_t>(line_count, (text.size() + 1) / std::max<size_t>(width, 1));
}

}  // namespace tfc::files
