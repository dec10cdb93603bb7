#include "runtime/files/tables/column_builder.h"

#include <algorithm>
#include <cstring>

#include "runtime/element.h"
#include "runtime/fail.h"
#include "runtime/files/elements.h"
#include "runtime/files/tables/cells.h"
#include "runtime/files/tables/dates.h"
#include "runtime/files/text.h"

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
  Bits bits = 0;
  if (storage_ == Storage::codes) {
    bits = code_of(cell, line);
    // One word makes the column text for good. Without one, a later number may still make its dashes missing values.
    if (!has(Field::Kind::word)) note(field_in(cell, separator_), line, cell);
  } else {
    const Field field = field_in(cell, separator_);
    note(field, line, cell);
    const bool needs_conversion = storage_ == Storage::reals && field.number.dtype != f64;
    bits = needs_conversion ? convert(field.number.dtype, f64, field.number.bits) : field.number.bits;
  }
  if (storage_ == Storage::truths) {
    values_.data[row] = std::byte{bits != 0};
  } else {
    std::memcpy(values_.data + row * sizeof bits, &bits, sizeof bits);
  }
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
  if (const auto known = codes_.find(word); known != codes_.end()) return known->second;
  if (is_surely_missing(word)) return -1;
  if (!is_utf8(word)) fail("line {} is not UTF-8; save the table so", line);
  words_.push_back({line, std::string(word)});
  return codes_[words_.back().cell] = std::ssize(words_) - 1;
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
  std::vector<const Example*> others;
  for (const Example& word : words_) {
    const Field field = field_in(word.cell, separator_);
    value_count += field.has_value();
    if (field.kind == Field::Kind::word) others.push_back(&word);
  }
  if (others.empty()) return std::nullopt;

  constexpr size_t most_matched = 100;  // The patterns are slow.
  const auto all_others = [&](bool (*matches)(std::string_view)) {
    return std::all_of(others.begin(), others.begin() + std::min(others.size(), most_matched),
                       [&](const Example* other) { return matches(other->cell); });
  };
  const auto is_dressed_number = [](std::string_view cell) {
    return is_formatted_number(cell.ends_with('%') ? cell.substr(0, cell.size() - 1) : cell);
  };
  const char* cause = nullptr;
  if (all_others(looks_like_date)) {
    cause = "is not an ISO date, such as 2024-01-31";
  } else if (all_others(is_dressed_number)) {
    cause = "has thousands separators, or a sign of currency or percent";
  } else if (value_count >= 10 * others.size() || (others.size() == 1 && value_count >= 2)) {
    cause = "is not a value like its other cells";
  } else {
    return std::nullopt;
  }
  return fmt::format("the column '{:.40}' is read as text, because '{:.40}' on line {} {}", name_, others[0]->cell,
                     others[0]->line, cause);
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
  codes_.clear();
  column.labels.emplace().reserve(words_.size());
  for (; !words_.empty(); words_.pop_front()) column.labels->push_back(std::move(words_.front().cell));
  return column;
}

}  // namespace tfc::files
