// Python's format specifications. fmt has nearly the same language, so this adds only ",", "_" and "%".

#include <algorithm>
#include <cctype>

#include "frontend/script/values/operators.h"
#include "frontend/script/values/tensor_value.h"

namespace tfc::script {
namespace {

constexpr size_t most_width_digits = 4;

template <class T>
std::string formatted(const T& value, std::string_view specification) {
  return fmt::vformat(fmt::format("{{:{}}}", specification), fmt::make_format_args(value));
}

/// The pieces of [[fill]align][sign][#][0][width][grouping][.precision][type].
struct Specification {
  explicit Specification(std::string_view text) {
    const auto take = [&](size_t count) {
      const std::string_view part = text.substr(0, count);
      text.remove_prefix(part.size());
      return std::string(part);
    };
    constexpr size_t most_fill_bytes = 4;  // One character of UTF-8.
    const size_t align = text.substr(0, most_fill_bytes + 1).find_last_of("<>^");
    alignment = take(align == std::string::npos ? 0 : align + 1);
    flags = take(text.find_first_not_of("+- #"));
    width = take(text.find_first_not_of("0123456789"));
    grouping = take(text.starts_with(',') || text.starts_with('_') ? 1 : 0);
    precision = take(text.find_first_not_of(".0123456789"));
    type = text;
  }

  std::string alignment, flags, width, grouping, precision, type;
};

std::string with_groups(std::string digits, char separator) {
  const size_t first = digits.find_first_of("0123456789");
  if (first == std::string::npos) return digits;
  constexpr size_t group_length = 3;
  size_t end = std::min(digits.find_first_not_of("0123456789", first), digits.size());
  while (end > first + group_length) {
    end -= group_length;
    digits.insert(end, 1, separator);
  }
  return digits;
}

std::string format_number(const Value& number, const Specification& s) {
  const bool as_integer =
      number.is_integer() && s.precision.empty() && s.type.find_first_of("eEfFgG%") == std::string::npos;
  const bool as_percent = s.type == "%";
  const auto digits = [&](const std::string& layout) {
    if (as_integer) return formatted(number.wide_integer(), layout + s.type);
    return as_percent ? formatted(100 * number.real(), layout + s.precision + "f") + "%"
                      : formatted(number.real(), layout + s.precision + s.type);
  };
  const bool is_untyped = s.type.empty() && !as_integer;
  if (s.grouping.empty() && !as_percent && !is_untyped) return digits(s.alignment + s.flags + s.width);
  std::string text = digits(s.flags);
  // Without a type, a float still looks like one.
  if (is_untyped && text.find_first_of(".en") == std::string::npos) text += ".0";
  if (!s.grouping.empty()) text = with_groups(text, s.grouping[0]);
  const bool zeros = s.width.starts_with('0');
  if (zeros && s.alignment.empty()) {
    const size_t width = std::max<size_t>(std::stoul(s.width), text.size());
    return text.insert(text.find_first_not_of("+- "), width - text.size(), '0');
  }
  return formatted(text, (s.alignment.empty() ? ">" : s.alignment) + s.width.substr(zeros));
}

}  // namespace

std::string format_value(const Value& value, std::string_view specification) {
  if (specification.empty()) return value.str();
  const Specification s(specification);
  const bool is_scalar = value.is_tensor() && !value.is_traced() && value.tensor().rank() == 0;
  const Value plain = is_scalar ? to_host(value.tensor()) : value;
  if (s.width.size() > most_width_digits || s.precision.size() > most_width_digits + 1)
    fail("a width or precision may have at most {} digits", most_width_digits);
  try {
    if (specification.find_first_of("{}") == std::string::npos)
      return plain.is_number() ? format_number(plain, s) : formatted(plain.str(), specification);
  } catch (const std::runtime_error& error) {
    fail("{} cannot be formatted as '{}': {}", summary(value), specification, error.what());
  }
  fail("a format cannot hold braces");
}

}  // namespace tfc::script
