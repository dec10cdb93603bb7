#pragma once

// Where the numbers of a table begin, for reading it as one matrix. Every row of words above them is a heading.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/files/input.h"
#include "runtime/files/tables/rows.h"

namespace tfc::files {

struct MatrixLayout {
  char separator;
  size_t width = 0;
  int64_t most_rows = 0;  ///< Room for the numbers, or 0 if there are only headings.
  Row first_row{};
  size_t name_count = 0;  ///< The cells in the last heading; 0 if there is none.
  /// Below a first heading, a row such as `-,-` or `5%,10%` could be units or data.
  std::optional<Row> doubtful_heading{};
};

MatrixLayout find_matrix_layout(const Input& text);

bool is_matrix_comment(std::string_view line);
/// Also a row of separators other than the table's.
bool is_blank_in_matrix(const Row& row);

}  // namespace tfc::files
