#pragma once

// Finds a table's separator, titles and header from its first rows, for reading it as columns.
//
//   Orders, by day      a title: it has another width than most rows
//   user;price;paid     the header: it has words where the rows below have values
//   u17;4,5;True        the first row of data

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/files/input.h"
#include "runtime/files/tables/rows.h"

namespace tfc::files {

struct ColumnLayout {
  char separator;
  /// One for each column. They differ, and one that the file does not give is the column's position.
  std::vector<std::string> names{};
  /// The columns from this one on follow the header's last name, so they may come from a stray separator.
  size_t named_width = 0;
  int64_t model_line = 0;  ///< The header, or else the first row of data.
  int64_t first_data_line = 0;
  std::vector<std::string> warnings{};

  /// False for a title, the header, a comment, and a blank row of another width. Fails on any other width.
  bool is_data(const Row& row) const;
};

ColumnLayout find_column_layout(const Input& text, std::optional<char> separator, std::optional<bool> has_header);

}  // namespace tfc::files
