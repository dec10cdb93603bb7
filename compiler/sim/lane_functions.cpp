#include <bit>
#include <cmath>

#include "compiler/sim/program.h"

namespace tfc::sim {
namespace {

using ir::Op;

template <class T>
T value_of(Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

Bits bits_of(float value) { return std::bit_cast<uint32_t>(value); }
Bits bits_of(std::integral auto value) { return static_cast<Bits>(value); }

/// F of each lane's operands as T, with the result taken as an R.
template <class T, class R = T, class F>
LaneFunction each_lane(F) {
  return [](Lanes& __restrict result, const Lanes& a, const Lanes& b, const Lanes&) {
    for (int i = 0; i < most_lanes; ++i) result[i] = bits_of(static_cast<R>(F()(value_of<T>(a[i]), value_of<T>(b[i]))));
  };
}

template <class T>
LaneFunction comparison(Op op) {
  switch (op) {
    case Op::eq: return each_lane<T, bool>([](T a, T b) { return a == b; });
    case Op::ne: return each_lane<T, bool>([](T a, T b) { return a != b; });
    case Op::lt: return each_lane<T, bool>([](T a, T b) { return a < b; });
    case Op::le: return each_lane<T, bool>([](T a, T b) { return a <= b; });
    default: return nullptr;
  }
}

template <class T>
LaneFunction on_integers(Op op) {
  using U = std::make_unsigned_t<T>;
  constexpr U largest_shift = 8 * sizeof(T) - 1;
  switch (op) {
    case Op::add: return each_lane<U, T>([](U a, U b) { return a + b; });
    case Op::sub: return each_lane<U, T>([](U a, U b) { return a - b; });
    case Op::mul: return each_lane<U, T>([](U a, U b) { return a * b; });
    case Op::min: return each_lane<T>([](T a, T b) { return a < b ? a : b; });
    case Op::max: return each_lane<T>([](T a, T b) { return a < b ? b : a; });
    case Op::shl: return each_lane<U, T>([](U a, U b) { return b > largest_shift ? 0 : a << b; });
    case Op::shr:
      return each_lane<T>(
          [](T a, T b) { return static_cast<U>(b) > largest_shift ? a >> largest_shift >> 1 : a >> b; });
    case Op::bit_not: return each_lane<T>([](T a, T) { return ~a; });
    case Op::mulhi:
      if constexpr (std::is_same_v<T, uint32_t>) return each_lane<Bits>([](Bits a, Bits b) { return a * b >> 32; });
      return nullptr;
    default: return comparison<T>(op);
  }
}

LaneFunction on_floats(Op op) {
  switch (op) {
    case Op::add: return each_lane<float>([](float a, float b) { return a + b; });
    case Op::sub: return each_lane<float>([](float a, float b) { return a - b; });
    case Op::mul: return each_lane<float>([](float a, float b) { return a * b; });
    case Op::div: return each_lane<float>([](float a, float b) { return a / b; });
    case Op::neg: return each_lane<uint32_t>([](uint32_t a, uint32_t) { return a ^ 0x80000000; });
    case Op::fma:
      return [](Lanes& __restrict result, const Lanes& a, const Lanes& b, const Lanes& c) {
        for (int i = 0; i < most_lanes; ++i)
          result[i] = bits_of(std::fma(value_of<float>(a[i]), value_of<float>(b[i]), value_of<float>(c[i])));
      };
    default: return comparison<float>(op);
  }
}

LaneFunction truncation(DType to) {
  const auto first = [](Bits a, Bits) { return a; };
  if (to == i32) return each_lane<Bits, int32_t>(first);
  if (to == u32 || to == f32) return each_lane<Bits, uint32_t>(first);
  return size_of(to) == 8 ? each_lane<Bits>(first) : nullptr;
}

}  // namespace

LaneFunction lane_function(Op op, DType operand, DType result) {
  switch (op) {
    case Op::select:
      return [](Lanes& __restrict chosen, const Lanes& condition, const Lanes& a, const Lanes& b) {
        for (int i = 0; i < most_lanes; ++i) chosen[i] = b[i] ^ ((a[i] ^ b[i]) & (0 - condition[i]));
      };
    case Op::bit_and: return each_lane<Bits>([](Bits a, Bits b) { return a & b; });
    case Op::bit_or: return each_lane<Bits>([](Bits a, Bits b) { return a | b; });
    case Op::bit_xor: return each_lane<Bits>([](Bits a, Bits b) { return a ^ b; });
    case Op::bitcast: return truncation(result);
    case Op::cast:
      if (result == f32 && is_signed(operand)) return each_lane<int64_t, float>([](int64_t a, int64_t) { return a; });
      return is_float(operand) || is_float(result) ? nullptr : truncation(result);
    default: break;
  }
  switch (operand) {
    case i32: return on_integers<int32_t>(op);
    case u32: return on_integers<uint32_t>(op);
    case i64: return on_integers<int64_t>(op);
    case u64: return on_integers<uint64_t>(op);
    case f32: return on_floats(op);
    default: return nullptr;
  }
}

}  // namespace tfc::sim
