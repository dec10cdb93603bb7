#pragma once

// One element of any dtype in 64 bits, as constants, the interpreter and the simulator hold it.

#include <cstdint>
#include <string>

#include "tfc/dtype.h"

namespace tfc {

/// Signed integers are sign-extended. Everything else, floats included, is its own bits, zero-extended. A complex
/// constant is a real number, and has the bits of that.
using Bits = uint64_t;

/// Drops what does not fit `dtype`, so that integers wrap.
Bits normalize(DType dtype, uint64_t bits);
double to_double(DType dtype, Bits bits);
/// Floats round to nearest even. Integers saturate, and NaN gives 0.
Bits from_double(DType dtype, double value);
/// The `cast` op.
Bits convert(DType from, DType to, Bits bits);

Bits read_element(DType dtype, const void* base, int64_t index = 0);
void write_element(DType dtype, void* base, int64_t index, Bits bits);

/// The shortest text that reads back as the same value.
std::string element_to_string(DType dtype, Bits bits);

/// Floor division and its remainder. Both are 0 for a divisor of 0, and neither traps.
constexpr int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
constexpr int64_t floor_remainder(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

}  // namespace tfc
