#pragma once

// What a dtype can hold.

#include <cstdint>
#include <string_view>

#include "tfc/dtype.h"
#include "tfc/error.h"

namespace tfc {

struct FloatInfo {
  int bits;
  double eps;  ///< The distance from 1 to the next number above it.
  double max;
  double min;  ///< -max
  double smallest_normal;
  DType dtype;
};
FloatInfo finfo(DType dtype, Location where = Location::current());

struct IntegerInfo {
  int bits;
  uint64_t max;
  int64_t min;
  DType dtype;
};
IntegerInfo iinfo(DType dtype, Location where = Location::current());

/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating" or
/// "numeric".
bool isdtype(DType dtype, std::string_view kind, Location where = Location::current());

/// Whether `to` holds every value of `from`. As in NumPy, f64 counts as holding every integer.
bool can_cast(DType from, DType to);

}  // namespace tfc
