#pragma once

// What one cell of a table holds.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/memory/element.h"
#include "tfc/dtype.h"

namespace tfc::files {

struct Number {
  DType dtype;
  Bits bits;
};

/// An i64 if the cell is written as an integer that fits, else a u64 if that does, and otherwise an f64.
std::optional<Number> number_in(std::string_view cell, char separator);

/// `True` or `False`, in any case.
std::optional<bool> truth_in(std::string_view cell);

/// Exactly, whatever their dtypes.
bool are_equal(Number a, Number b);
bool is_exact_in_f64(Number integer);

bool is_dash(std::string_view cell);
/// Empty, or a mark that means nothing else even among words: NA, NaN, null, ? and the others that pandas knows.
bool is_surely_missing(std::string_view cell);
/// NA or null in any case, a dash, a spreadsheet's #DIV/0! and the like.
bool is_missing_mark(std::string_view cell);
/// Whether a mark is also a word that names a column, as Na does sodium.
bool could_be_name(std::string_view mark);
/// A mark, or a digit before any letter: `5%`, `(12)`, `<0.1` or `3 kg`.
bool looks_like_value(std::string_view cell);
/// A number with thousands separators or a currency sign, such as 1,200 or $5.
bool is_formatted_number(std::string_view cell);

/// Whether the first `width` cells are 0, 1, 2 and so on.
bool counts_from_zero(std::span<const std::string> cells, size_t width);

/// Where some numbers have points and others commas, one of the two groups thousands, and would be misread.
class DecimalMarks {
 public:
  /// False once both have been seen.
  bool add(std::string_view number);

 private:
  bool has_points_ = false, has_commas_ = false;
};

}  // namespace tfc::files
