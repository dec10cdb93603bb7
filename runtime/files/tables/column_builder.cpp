#include "runtime/files/tables/column_builder.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "runtime/files/elements.h"
#include "runtime/files/tables/cells.h"
#include "runtime/files/tables/dates.h"
#include "runtime/files/text.h"
#include "runtime/memory/element.h"
#include "runtime/support/fail.h"

namespace tfc::files {

void ColumnBuilder::begin_pass(int64_t most_rows) {
  storage_ = needed_storage();
  DType dtype = i64;
  if (storage_ == Storage::unsigned_integers) dtype = u64;
  if (storage_ == Storage::reals) dtype = f64;
  if (storage_ == Storage::truths) dtype = bool_;
  values_ = {};  // The pool then gives the same memory back.
  values_ = host_array(dtype, {most_rows});
}

void ColumnBuilder::add(int64_t row, int64_t line, std::string_view cell) {
  if (storage_ == Storage::codes) {
    // One word makes the column text for good. Without one, a later number may still make its dashes missing values.
    if (!has(Field::Kind::word)) note(field_in(cell, separator_), line, cell);
    return store(row, code_of(cell, line));
  }
  if (add_if_ordinary(row, cell)) return;

  const bool may_widen = storage_ != Storage::reals && is_settled();
  const Field field = field_in(cell, separator_);
  note(field, line, cell);
  if (may_widen && needed_storage() == Storage::reals) widen_to_reals(row);
  const bool needs_conversion = storage_ == Storage::reals && field.number.dtype != f64;
  store(row, needs_conversion ? convert(field.number.dtype, f64, field.number.bits) : field.number.bits);
}

bool ColumnBuilder::add_if_ordinary(int64_t row, std::string_view cell) {
  constexpr uint64_t surely_exact = uint64_t{1} << 53;
  const auto read = [&](auto& number) {
    const auto [rest, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
    return error == std::errc() && rest == cell.data() + cell.size();
  };
  if (storage_ == Storage::signed_integers && has(Field::Kind::integer)) {
    uint64_t integer = 0;
    if (!read(integer) || integer > surely_exact) return false;
    store(row, integer);
  } else if (storage_ == Storage::reals && number_with_point_) {
    double real = 0;
    if (!read(real) || !(std::abs(real) < surely_exact)) return false;
    store(row, std::bit_cast<Bits>(real));
  } else if (storage_ == Storage::truths) {
    const std::optional<bool> truth = truth_in(cell);
    if (!truth) return false;
    store(row, *truth);
  } else {
    return false;
  }
  return true;
}

void ColumnBuilder::store(int64_t row, Bits bits) {
  if (storage_ == Storage::truths) {
    values_.data[row] = std::byte{bits != 0};
  } else {
    std::memcpy(values_.data + row * sizeof bits, &bits, sizeof bits);
  }
}

void ColumnBuilder::widen_to_reals(int64_t row_count) {
  const rt::Array old = values_;
  if (storage_ == Storage::truths) values_ = host_array(f64, old.shape);
  values_.dtype = f64;
  storage_ = Storage::reals;
  for (int64_t row = 0; row < row_count; ++row)
    store(row, convert(old.dtype, f64, read_element(old.dtype, old.data, row)));
}

void ColumnBuilder::note(const Field& field, int64_t line, std::string_view cell) {
  seen_kinds_ |= 1u << static_cast<int>(field.kind);
  has_f64_ |= field.number.dtype == f64;
  if (field.kind == Field::Kind::integer) {
    has_u64_ |= field.number.dtype == u64;
    has_negatives_ |= field.number.dtype == i64 && static_cast<int64_t>(field.number.bits) < 0;
    if (!inexact_integer_ && !is_exact_in_f64(field.number)) inexact_integer_ = {line, std::string(cell)};
  } else if (field.kind == Field::Kind::real) {
    if (!number_with_point_ && cell.find('.') != std::string::npos) number_with_point_ = {line, std::string(cell)};
    if (!number_with_comma_ && cell.find(',') != std::string::npos) number_with_comma_ = {line, std::string(cell)};
  }
}

ColumnBuilder::Storage ColumnBuilder::needed_storage() const {
  using enum Field::Kind;
  const bool has_numbers = has(integer) || has(long_integer) || has(real);
  const int value_kinds = has_numbers + has(truth) + has(date);
  if (has(word) || value_kinds > 1 || (value_kinds == 0 && has(mark))) return Storage::codes;
  // Such integers are identifiers, and rounding would make different ones equal.
  const bool exceeds_64_bits = has(long_integer) || (has_u64_ && has_negatives_);
  if (exceeds_64_bits && !has(real)) return Storage::codes;
  if (has_f64_ || value_kinds == 0) return Storage::reals;
  if (has(truth)) return Storage::truths;
  return has_u64_ ? Storage::unsigned_integers : Storage::signed_integers;
}

int64_t ColumnBuilder::code_of(std::string_view word, int64_t line) {
  if (const std::optional<int64_t> known = vocabulary_.find(word)) return *known;
  if (is_surely_missing(word)) return -1;
  if (!is_utf8(word)) fail("line {} is not UTF-8; save the table so", line);
  first_lines_.push_back(line);
  return vocabulary_.add(word);
}

bool ColumnBuilder::has_only_missing_cells() const {
  return (seen_kinds_ & ~(1u << static_cast<int>(Field::Kind::missing))) == 0;
}

std::optional<ColumnBuilder::Example> ColumnBuilder::number_with(char decimal_mark) const {
  if (storage_ == Storage::codes) return std::nullopt;
  return decimal_mark == '.' ? number_with_point_ : number_with_comma_;
}

std::optional<std::string> ColumnBuilder::doubt_about_text() const {
  size_t value_count = 0;
  const std::vector<std::string>& words = vocabulary_.words();
  std::vector<size_t> others;
  for (size_t code = 0; code < words.size(); ++code) {
    const Field field = field_in(words[code], separator_);
    value_count += field.has_value();
    if (field.kind == Field::Kind::word) others.push_back(code);
  }
  if (others.empty()) return std::nullopt;

  constexpr size_t most_matched = 100;  // The patterns are slow.
  const auto all_others = [&](bool (*matches)(std::string_view)) {
    return std::all_of(others.begin(), others.begin() + std::min(others.size(), most_matched),
                       [&](size_t code) { return matches(words[code]); });
  };
  const auto is_number_with_signs = [](std::string_view cell) {
    return is_formatted_number(cell.ends_with('%') ? cell.substr(0, cell.size() - 1) : cell);
  };
  const char* cause = nullptr;
  if (all_others(looks_like_date)) {
    cause = "is not an ISO date, such as 2024-01-31";
  } else if (all_others(is_number_with_signs)) {
    cause = "has thousands separators, or a sign of currency or percent";
  } else if (value_count >= 10 * others.size() || (others.size() == 1 && value_count >= 2)) {
    cause = "is not a value like its other cells";
  } else {
    return std::nullopt;
  }
  return fmt::format("the column '{:.40}' is read as text, because '{:.40}' on line {} {}", name_, words[others[0]],
                     first_lines_[others[0]], cause);
}

Column ColumnBuilder::finish(int64_t row_count, std::vector<std::string>& warnings) {
  values_.shape[0] = row_count;
  Column column{name_, values_};
  if (storage_ == Storage::reals && inexact_integer_) {
    const std::string change = fmt::format("line {}, column '{:.40}': the integer {} would change in f64",
                                           inexact_integer_->line, name_, inexact_integer_->cell);
    if (!has(Field::Kind::real)) fail("{}, which its missing cells need; fill them, or leave the column out", change);
    warnings.push_back(change + ", which its fractions need, and is rounded");
  }
  if (storage_ != Storage::codes) return column;

  if (const std::optional<std::string> doubt = doubt_about_text()) warnings.push_back(*doubt);
  column.labels = std::move(vocabulary_).take_words();
  return column;
}

}  // namespace tfc::files
