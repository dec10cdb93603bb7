#include "tfc/dtype_info.h"

#include <cmath>

#include "stdlib/support.h"

namespace tfc {
namespace {

using namespace lib;

int fraction_bits(DType dtype) {
  if (dtype == bf16) return 7;
  if (dtype == f16) return 10;
  return dtype == f32 ? 23 : 52;
}

}  // namespace

FloatInfo finfo(DType dtype, Location where) {
  const CallSite at(where);
  dtype = real_of(dtype);
  require(is_float(dtype), "finfo needs a float dtype, but got {}", name_of(dtype));
  const int bits = 8 * size_of(dtype);
  const int exponent_bits = bits - 1 - fraction_bits(dtype);
  const int highest_exponent = (1 << (exponent_bits - 1)) - 1;
  const double eps = std::ldexp(1.0, -fraction_bits(dtype));
  const double largest = std::ldexp(2 - eps, highest_exponent);
  const double smallest_normal = std::ldexp(1.0, 1 - highest_exponent);
  return {bits, eps, largest, -largest, smallest_normal, dtype};
}

IntegerInfo iinfo(DType dtype, Location where) {
  const CallSite at(where);
  require(is_integer(dtype), "iinfo needs an integer dtype, but got {}", name_of(dtype));
  const int bits = 8 * size_of(dtype);
  const uint64_t all_ones = UINT64_MAX >> (64 - bits);
  if (is_unsigned(dtype)) return {bits, all_ones, 0, dtype};
  return {bits, all_ones >> 1, INT64_MIN >> (64 - bits), dtype};
}

bool isdtype(DType dtype, std::string_view kind, Location where) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_signed(dtype);
  if (kind == "unsigned integer") return is_unsigned(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_float(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  const CallSite at(where);
  throw Error(
      fmt::format("isdtype's kind must be bool, signed integer, unsigned integer, integral, real floating, "
                  "complex floating or numeric, but got \"{}\"",
                  kind));
}

bool can_cast(DType from, DType to) {
  // Promotion takes an integer to any float, however few of its digits that keeps.
  if (is_integer(from) && is_inexact(to)) return real_of(to) == f64 || size_of(real_of(to)) > size_of(from);
  return promote(from, to) == to;
}

}  // namespace tfc
