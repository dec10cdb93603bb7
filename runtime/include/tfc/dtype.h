#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tfc {

enum class DType : uint8_t { bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 };
using enum DType;

/// All that are real.
inline constexpr DType all_dtypes[] = {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};
inline constexpr DType dtypes_with_complex[] = {bool_, i8,  i16,  i32, i64, u8,  u16, u32,
                                                u64,   f16, bf16, f32, f64, c64, c128};

constexpr bool is_signed(DType t) { return t >= i8 && t <= i64; }
constexpr bool is_unsigned(DType t) { return t >= u8 && t <= u64; }
constexpr bool is_integer(DType t) { return t >= i8 && t <= u64; }
/// A real one.
constexpr bool is_float(DType t) { return t >= f16 && t <= f64; }
constexpr bool is_complex(DType t) { return t >= c64; }
/// A float or a complex number, which is what has a gradient.
constexpr bool is_inexact(DType t) { return t >= f16; }
constexpr bool is_half(DType t) { return t == f16 || t == bf16; }

/// Bytes per element. A bool takes one.
constexpr int size_of(DType t) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<int>(t)];
}

constexpr DType signed_of_size(int bytes) { return bytes == 1 ? i8 : bytes == 2 ? i16 : bytes == 4 ? i32 : i64; }
constexpr DType unsigned_of_size(int bytes) { return bytes == 1 ? u8 : bytes == 2 ? u16 : bytes == 4 ? u32 : u64; }

/// The type of a complex number's parts. Any other stays as it is.
constexpr DType real_of(DType t) { return t == c64 ? f32 : t == c128 ? f64 : t; }
/// c128 for f64 and itself, and otherwise c64.
constexpr DType complex_of(DType t) { return real_of(t) == f64 ? c128 : c64; }

/// The type in which sums and products of `t` accumulate.
constexpr DType accumulator_of(DType t) { return is_half(t) ? f32 : t; }

std::string_view name_of(DType t);
std::optional<DType> parse_dtype(std::string_view name);

/// The type of an operation on both. There is none for u64 with a signed integer.
std::optional<DType> promote(DType a, DType b);

/// `std::complex` of float or double, whose header this one leaves to those who use it.
template <class T>
concept ComplexNumber = std::is_floating_point_v<typename T::value_type> && requires(T z) { z.imag(); };

template <class T>
constexpr DType dtype_of() {
  static_assert((std::is_arithmetic_v<T> && sizeof(T) <= 8) || (ComplexNumber<T> && sizeof(T) <= 16));
  if (ComplexNumber<T>) return sizeof(T) == 8 ? c64 : c128;
  if (std::is_same_v<T, bool>) return bool_;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  return std::is_signed_v<T> ? signed_of_size(sizeof(T)) : unsigned_of_size(sizeof(T));
}

}  // namespace tfc
