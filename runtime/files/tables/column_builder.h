#pragma once

// Fills one column of a table, and finds its dtype on the way.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/files/formats.h"
#include "runtime/files/tables/field.h"
#include "runtime/files/tables/vocabulary.h"
#include "runtime/memory/array.h"

namespace tfc::files {

/// A pass stores the cells as what the earlier passes showed the column to be. A later cell may prove that wrong, as
/// the first word among numbers does. The column is then not settled, and needs one more pass.
class ColumnBuilder {
 public:
  ColumnBuilder(std::string name, char separator) : name_(std::move(name)), separator_(separator) {}

  void begin_pass(int64_t most_rows);
  /// `row` is less than `most_rows`.
  void add(int64_t row, int64_t line, std::string_view cell);
  bool is_settled() const { return storage_ == needed_storage(); }

  bool has_only_missing_cells() const;
  /// A number with this decimal mark, if the column holds numbers.
  struct Example {
    int64_t line;
    std::string cell;
  };
  std::optional<Example> number_with(char decimal_mark) const;

  /// Fails if missing cells would cost an integer its digits.
  Column finish(int64_t row_count, std::vector<std::string>& warnings);

 private:
  enum class Storage : uint8_t { signed_integers, unsigned_integers, reals, truths, codes };

  bool has(Field::Kind kind) const { return seen_kinds_ >> static_cast<int>(kind) & 1; }
  Storage needed_storage() const;
  /// The short way for most cells, which are like those before them and so need no note.
  bool add_if_ordinary(int64_t row, std::string_view cell);
  void store(int64_t row, Bits bits);
  /// A late fraction or missing cell is common, and needs no second pass.
  void widen_to_reals(int64_t row_count);
  void note(const Field& field, int64_t line, std::string_view cell);
  int64_t code_of(std::string_view word, int64_t line);
  /// A warning, if the text may have been meant as numbers or dates.
  std::optional<std::string> doubt_about_text() const;

  std::string name_;
  char separator_;

  // What all passes have seen.
  unsigned seen_kinds_ = 0;
  bool has_negatives_ = false, has_u64_ = false, has_f64_ = false;
  std::optional<Example> inexact_integer_, number_with_point_, number_with_comma_;

  // What this pass has stored.
  Storage storage_ = Storage::reals;
  rt::Array values_;
  Vocabulary vocabulary_;
  std::vector<int64_t> first_lines_;  ///< Of each word.
};

}  // namespace tfc::files
