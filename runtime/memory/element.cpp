#include "runtime/memory/element.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tfc {
namespace {

struct HalfFormat {
  int fraction_bits;
  int bias;

  Bits infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }
};

HalfFormat format_of(DType dtype) { return dtype == f16 ? HalfFormat{10, 15} : HalfFormat{7, 127}; }

double half_to_double(HalfFormat format, Bits bits) {
  const Bits magnitude = bits & 0x7fff;
  const int exponent = static_cast<int>(magnitude >> format.fraction_bits);
  const Bits one = Bits{1} << format.fraction_bits;
  const Bits significand = (magnitude & (one - 1)) | (exponent > 0 ? one : 0);
  double value = std::ldexp(significand, std::max(exponent, 1) - format.bias - format.fraction_bits);
  if (magnitude >= format.infinity()) value = magnitude == format.infinity() ? INFINITY : NAN;
  return bits & 0x8000 ? -value : value;
}

Bits half_from_double(HalfFormat format, double value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7fff;
  if (std::isinf(value)) return sign | format.infinity();
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  // A significand that rounds up to a power of two carries into the exponent by itself.
  const auto significand =
      static_cast<Bits>(std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  const Bits magnitude = (static_cast<Bits>(exponent + format.bias - 1) << format.fraction_bits) + significand;
  return sign | std::min(magnitude, format.infinity());
}

template <class Integer>
Bits integer_to_float(DType to, Integer value) {
  return to == f32 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : from_double(to, static_cast<double>(value));
}

}  // namespace

Bits normalize(DType dtype, uint64_t bits) {
  if (dtype == bool_) return bits & 1;
  const int unused = 64 - 8 * size_of(dtype);
  return is_signed(dtype) ? static_cast<int64_t>(bits << unused) >> unused : bits << unused >> unused;
}

double to_double(DType dtype, Bits bits) {
  dtype = real_of(dtype);
  if (dtype == f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == f64) return std::bit_cast<double>(bits);
  if (is_half(dtype)) return half_to_double(format_of(dtype), bits);
  return is_signed(dtype) ? static_cast<double>(static_cast<int64_t>(bits)) : static_cast<double>(bits);
}

Bits from_double(DType dtype, double value) {
  dtype = real_of(dtype);
  if (dtype == f64) return std::bit_cast<Bits>(value);
  if (dtype == f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_half(dtype)) return half_from_double(format_of(dtype), value);
  if (dtype == bool_) return value != 0;
  if (std::isnan(value)) return 0;
  const int value_bits = 8 * size_of(dtype) - is_signed(dtype);
  const Bits largest = ~Bits{0} >> (64 - value_bits);
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return largest;
  if (is_unsigned(dtype)) return value <= 0 ? 0 : static_cast<Bits>(value);
  return value <= -limit ? ~largest : static_cast<Bits>(static_cast<int64_t>(value));
}

Bits convert(DType from, DType to, Bits bits) {
  from = real_of(from);
  to = real_of(to);
  if (from == to) return bits;
  if (is_float(from)) return from_double(to, to_double(from, bits));
  if (to == bool_) return bits != 0;
  if (is_integer(to)) return normalize(to, bits);
  return is_signed(from) ? integer_to_float(to, static_cast<int64_t>(bits)) : integer_to_float(to, bits);
}

Bits read_element(DType dtype, const void* base, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(base) + index * size_of(dtype), size_of(dtype));
  return dtype == bool_ ? bits != 0 : normalize(dtype, bits);
}

void write_element(DType dtype, void* base, int64_t index, Bits bits) {
  std::memcpy(static_cast<char*>(base) + index * size_of(dtype), &bits, size_of(dtype));
}

std::string element_to_string(DType dtype, Bits bits) {
  if (dtype == bool_) return bits ? "true" : "false";
  if (is_signed(dtype)) return std::to_string(static_cast<int64_t>(bits));
  if (is_unsigned(dtype)) return std::to_string(bits);
  const double value = to_double(dtype, bits);
  return dtype == f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

}  // namespace tfc
