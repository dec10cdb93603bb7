#pragma once

// runtime/files/tables/ reads tables of text, such as CSV, as people and spreadsheets save them: as one matrix of
// numbers (matrix.cpp), or as columns with a dtype each (columns.cpp). Both first guess the separator, titles and
// header (matrix_layout.h, column_layout.h). Their entry points are in runtime/files/formats.h, and the folder may use
// all of runtime/.
//
// This file cuts the text into rows and cells, through libcsv.

#include <csv.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files/input.h"
#include "runtime/files/text.h"

namespace tfc::files {

struct Row {
  int64_t line = 0;  ///< Where it begins, from 1.
  /// Without their quotes and surrounding spaces. There is at least one.
  std::vector<std::string> cells;
  /// Text follows a closing quote, as in `"a"b`. That may be a title, but never data. The line is then the only cell.
  bool is_misquoted = false;

  /// How many cells there are, without the empty ones at the end.
  size_t filled_width() const;
  bool is_blank() const { return filled_width() == 0; }
};

/// Fails, naming the line, if the row is misquoted.
void check_quotes(const Row& row);

class RowReader {
 public:
  using LineTest = bool (*)(std::string_view line);

  /// A space as the separator stands for any number of spaces and tabs. Empty lines are passed over, as are those for
  /// which `is_comment` holds.
  RowReader(const Input& text, char separator, LineTest is_comment = nullptr);
  ~RowReader() { csv_free(&parser_); }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;

  /// Valid until the next call, and null after the last. Fails on a quote that is not closed.
  const Row* next();

 private:
  /// False if text follows a closing quote.
  bool split(std::string_view text);
  void add_cell(const char* text, size_t size);

  LineReader lines_;
  char separator_;
  LineTest is_comment_;
  csv_parser parser_{};
  Row row_;
  size_t cell_count_ = 0;  ///< The row keeps its strings from earlier rows, which saves allocating them.
  bool has_row_ended_ = false;
};

/// Without spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// No table of this width has more rows in so much text. It keeps empty lines from claiming memory.
int64_t most_rows_in(const Input& text, int64_t line_count, size_t width);

}  // namespace tfc::files
