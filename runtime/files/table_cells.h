#pragma once

// What one cell of a table holds.

#include <optional>
#include <string_view>

#include "runtime/element.h"
#include "tfc/dtype.h"

namespace tfc::files {

struct Number {
  DType dtype;
  Bits bits;
};

/// An i64 if the cell is written as an integer that fits, else a u64 if that does, and otherwise an f64.
std::optional<Number> number_in(std::string_view cell, char separator);

/// Exactly, whatever their dtypes.
bool are_equal(Number a, Number b);

bool is_dash(std::string_view cell);
/// NA, null, a dash, a spreadsheet's #DIV/0! and the like.
bool is_missing_mark(std::string_view cell);
/// Whether a mark is also a word that names a column, as Na does sodium.
bool could_be_name(std::string_view mark);
/// A mark, or a digit before any letter: `5%`, `(12)`, `<0.1` or `3 kg`.
bool looks_like_value(std::string_view cell);
/// A number with thousands separators or a currency sign, such as 1,200 or $5.
bool is_formatted_number(std::string_view cell);

}  // namespace tfc::files
