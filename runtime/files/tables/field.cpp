#include "runtime/files/tables/field.h"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "runtime/files/tables/dates.h"

namespace tfc::files {

Field field_in(std::string_view cell, char separator) {
  using enum Field::Kind;
  const auto real_number = [](double value) { return Number{f64, std::bit_cast<Bits>(value)}; };
  const Number no_value = real_number(std::numeric_limits<double>::quiet_NaN());

  if (const std::optional<Instant> instant = instant_in(cell)) {
    if (instant->fraction == 0) return {date, {i64, static_cast<Bits>(instant->seconds)}};
    return {date, real_number(static_cast<double>(instant->seconds) + instant->fraction)};
  }
  if (const std::optional<Number> number = number_in(cell, separator)) {
    if (number->dtype != f64) return {integer, *number};
    const double value = std::bit_cast<double>(number->bits);
    if (std::isnan(value)) return {is_surely_missing(cell) ? missing : mark, no_value};
    const bool is_long = std::abs(value) >= 0x1p63 && cell.find_first_not_of("+-0123456789") == std::string::npos;
    return {is_long ? long_integer : real, *number};
  }
  if (const std::optional<bool> is_true = truth_in(cell)) return {truth, {i64, *is_true}};
  if (is_surely_missing(cell)) return {missing, no_value};
  return {is_missing_mark(cell) ? mark : word, no_value};
}

}  // namespace tfc::files
