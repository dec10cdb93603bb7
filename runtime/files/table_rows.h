#pragma once

// Cuts the text of a table into rows and cells.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tfc::files {

using Cells = std::vector<std::string_view>;

struct Row {
  int64_t number;  ///< As a spreadsheet counts, from 1.
  std::string_view text;
};

struct Rows {
  std::vector<Row> filled;
  std::vector<Row> blank;  ///< These hold only spaces, separators and quotes.
};

/// The text without its byte order mark, in one byte for each ASCII character.
std::string as_bytes(std::string_view text);
/// Comments and empty lines are left out.
Rows rows_of(std::string_view text);
/// A space stands for any number of them.
char separator_of(const std::vector<Row>& rows);
/// Without their quotes and surrounding spaces, and without empty ones at the end.
Cells cells_of(std::string_view row, char separator);

}  // namespace tfc::files
