#include "tfc/dtype.h"

#include <algorithm>

namespace tfc {

std::string_view name_of(DType t) {
  constexpr std::string_view names[] = {"bool", "i8",  "i16",  "i32", "i64", "u8",  "u16", "u32",
                                        "u64",  "f16", "bf16", "f32", "f64", "c64", "c128"};
  return names[static_cast<int>(t)];
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (DType t : dtypes_with_complex)
    if (name_of(t) == name) return t;
  return std::nullopt;
}

std::optional<DType> promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == f64 && b == c64) return c128;
  if (a == f16 && b == bf16) return f32;
  if (!is_signed(a) || !is_unsigned(b)) return b;
  if (b == u64) return std::nullopt;
  return signed_of_size(std::max(size_of(a), 2 * size_of(b)));
}

}  // namespace tfc
