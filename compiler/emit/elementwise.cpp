// The graph's arithmetic is defined for all operands, and on halves. A back end's is not.

#include <algorithm>
#include <bit>

#include "compiler/emit/kernel_writer.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Value convert_to(Builder& b, Value x, DType to) {
  const DType from = b.dtype(x);
  if (from == to || from == f32 || (!is_half(from) && !is_half(to))) return b.cast(x, to);
  if (is_half(from)) return b.cast(b.cast(x, f32), to);
  if (size_of(from) <= 2) return b.cast(b.cast(x, f32), to);
  if (const auto known = b.graph().constant(x)) return b.constant(to, convert(from, to, *known));
  // Rounding twice could cross a tie. So the first step rounds to odd: towards zero, with a last bit for what it lost.
  const Value exact = b.cast(x, f64), near = b.cast(exact, f32), back = b.cast(near, f64);
  const Value overshoots = b.apply(Op::lt, b.apply(Op::abs, exact), b.apply(Op::abs, back));
  const Value falls_short = b.apply(Op::lt, b.apply(Op::abs, back), b.apply(Op::abs, exact));
  const Value truncated = b.apply(Op::sub, b.bitcast(near, u32), b.cast(overshoots, u32));
  return b.cast(
      b.bitcast(b.apply(Op::bit_or, truncated, b.cast(b.apply(Op::bit_or, overshoots, falls_short), u32)), f32), to);
}

Value divide(Builder& b, Op op, Value x, Value y) {
  const DType dtype = b.dtype(x);
  const auto constant = [&](int64_t value) { return b.integer(dtype, value); };
  if (const auto known = b.graph().constant(y);
      known && static_cast<int64_t>(*known) > 0 && std::has_single_bit(*known))
    return op == Op::floor_div ? b.apply(Op::shr, x, constant(std::countr_zero(*known)))
                               : b.apply(Op::bit_and, x, b.constant(dtype, *known - 1));
  const Value by_zero = b.apply(Op::eq, y, constant(0));
  const Value by_minus_one = is_signed(dtype) ? b.apply(Op::eq, y, constant(-1)) : b.truth(false);
  const Value divisor = b.select(b.apply(Op::bit_or, by_zero, by_minus_one), constant(1), y);
  const Value rest = b.apply(Op::rem, x, divisor);
  const Value rounded_up = !is_signed(dtype)
                               ? b.truth(false)
                               : b.apply(Op::bit_and, b.apply(Op::ne, rest, constant(0)),
                                         b.apply(Op::lt, b.apply(Op::bit_xor, rest, divisor), constant(0)));
  if (op == Op::mod) return b.select(rounded_up, b.apply(Op::add, rest, divisor), rest);
  const Value floored = b.apply(Op::sub, b.apply(Op::quot, x, divisor), b.cast(rounded_up, dtype));
  return b.select(by_zero, constant(0), b.select(by_minus_one, b.apply(Op::neg, x), floored));
}

Value shift(Builder& b, Op op, Value x, Value distance) {
  const DType dtype = b.dtype(x), bits = unsigned_of_size(size_of(dtype));
  const int last = 8 * size_of(dtype) - 1;
  const Value is_short = b.apply(Op::le, b.cast(distance, bits), b.integer(bits, last));
  if (op == Op::shr && is_signed(dtype)) return b.apply(op, x, b.select(is_short, distance, b.integer(dtype, last)));
  return b.select(is_short, b.apply(op, x, b.apply(Op::bit_and, distance, b.integer(dtype, last))),
                  b.integer(dtype, 0));
}

}  // namespace

Value lower_elementwise(Builder& b, Op op, DType result, Values operands) {
  if (op == Op::cast) return convert_to(b, operands[0], result);
  if (op == Op::bitcast) return b.bitcast(operands[0], result);
  if (op == Op::copy || op == Op::stop_gradient) return operands[0];
  if (op != Op::select && is_half(b.dtype(operands[0]))) {
    for (Value& x : operands) x = b.cast(x, f32);
    return b.cast(lower_elementwise(b, op, is_half(result) ? f32 : result, std::move(operands)), result);
  }
  switch (op) {
    case Op::floor_div:
    case Op::mod: return divide(b, op, operands[0], operands[1]);
    case Op::shl:
    case Op::shr: return shift(b, op, operands[0], operands[1]);
    case Op::mul_zero: {
      const Value zero = b.real(result, 0);
      return b.select(b.apply(Op::eq, operands[0], zero), zero, b.apply(Op::mul, operands));
    }
    default: return b.apply(op, std::move(operands));
  }
}

}  // namespace tfc::compiler
