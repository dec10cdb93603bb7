// The elementwise functions that are one op each, after promotion.

#include "tfc/elementwise.h"

#include <algorithm>

#include "frontend/dsl/ops/complex_math.h"
#include "frontend/dsl/trace/promotion.h"

namespace tfc {
namespace {

using namespace detail;

Tensor apply_as(ElementType type, Op op, const char* name, const Tensors& operands) {
  if (is_complex(type.dtype)) return complex_op(op, name, operands, type);
  if (std::ranges::all_of(operands, [&](const Tensor& x) { return element_type(x) == type; }))
    return apply(op, name, operands);
  Tensors same = operands;
  for (Tensor& x : same) x = converted(x, type);
  return apply(op, name, same);
}

/// The op that stands in for arithmetic on bools, as in NumPy.
Op on_bools(Op op) {
  if (op == Op::add || op == Op::max) return Op::bit_or;
  if (op == Op::mul || op == Op::min) return Op::bit_and;
  return op;
}

/// Whether x is a plain integer that may lie outside `dtype`. One that is only compared must not wrap: for a u8 tensor,
/// `x < 300` is always true.
bool might_not_fit(const Tensor& x, DType dtype) {
  if (!x.is_weak() || !is_integer(x.dtype()) || !is_integer(dtype) || dtype == x.dtype()) return false;
  if (!x.is_number()) return true;
  const Bits bits = Access::state(x).number;
  return to_double(dtype, convert(x.dtype(), dtype, bits)) != to_double(x.dtype(), bits);
}

/// The number, clamped to the range of `dtype`.
Tensor saturated(const Tensor& number, DType dtype) {
  const auto bound = [&](Op op) { return Tensor(std::min<Bits>(ir::identity_of(op, dtype), INT64_MAX)); };
  const Tensor low = is_signed(dtype) ? Tensor(static_cast<int64_t>(ir::identity_of(Op::max, dtype))) : Tensor(0);
  return minimum(maximum(number, low), bound(Op::min));
}

/// An op whose result has the operands' promoted type.
Tensor plain(Op op, const char* name, const Tensors& operands, Location where) {
  return pointwise(name, where, operands, [&](const Tensors& in) {
    ElementType type = promoted(name, in);
    if (type.weak && type.dtype == bool_ && !ir::info(op).takes(bool_)) type.dtype = i64;
    if (type.dtype == bool_) return apply_as(type, on_bools(op), name, in);
    if (type.weak || (op != Op::min && op != Op::max)) return apply_as(type, op, name, in);
    Tensors fitting = in;
    for (Tensor& x : fitting)
      if (might_not_fit(x, type.dtype)) x = saturated(x, type.dtype);
    return apply_as(type, op, name, fitting);
  });
}

/// An op that first turns integers and bools into floats.
Tensor on_floats(Op op, const char* name, const Tensors& operands, Location where) {
  return pointwise(name, where, operands, [&](const Tensors& in) {
    ElementType type = promoted(name, in);
    if (!is_inexact(type.dtype)) type.dtype = type.weak ? f64 : default_float();
    return apply_as(type, op, name, in);
  });
}

/// An op that rounds floats, and leaves integers and bools as they are.
Tensor rounded(Op op, const char* name, const Operand& x) {
  const CallSite at(x.where);
  return is_inexact(x.dtype()) ? plain(op, name, {x}, x.where) : Tensor(x);
}

Tensor compare(Op op, const char* name, const Tensor& a, const Tensor& b, Location where) {
  return pointwise(name, where, {a, b}, [&](const Tensors& in) {
    const Tensor &x = in[0], &y = in[1];
    const bool mixes_signs =
        is_integer(x.dtype()) && is_integer(y.dtype()) && is_signed(x.dtype()) != is_signed(y.dtype());
    if (mixes_signs && (x.dtype() == u64 || y.dtype() == u64)) {
      // No dtype holds both, but a negative number is below every u64.
      const bool first_is_signed = is_signed(x.dtype());
      const Tensor as_unsigned = apply_as({u64, x.is_weak() && y.is_weak()}, op, name, in);
      const bool if_negative = op == Op::ne || (op != Op::eq && first_is_signed);
      const Tensor negative = (first_is_signed ? x : y) < 0;
      return if_negative ? negative | as_unsigned : (!negative) & as_unsigned;
    }
    ElementType type = promoted(name, in);
    if (might_not_fit(x, type.dtype) || might_not_fit(y, type.dtype)) type.dtype = i64;
    if (type.dtype == bool_ && !ir::info(op).takes(bool_)) type.dtype = type.weak ? i64 : u8;
    return apply_as(type, op, name, in);
  });
}

Tensor truth(const Tensor& x) { return converted(x, {bool_, x.is_weak()}); }

}  // namespace

#define TFC_UNARY(how, name, op) \
  Tensor name(const Operand& x) { return how(Op::op, #name, {x}, x.where); }
#define TFC_BINARY(how, name, op) \
  Tensor name(const Operand& a, const Operand& b) { return how(Op::op, #name, {a, b}, a.where); }

// clang-format off
TFC_UNARY(plain, negative, neg)
TFC_UNARY(plain, bitwise_invert, bit_not)
TFC_UNARY(plain, popcount, popcount)
TFC_UNARY(plain, clz, clz)
TFC_UNARY(plain, reverse_bits, reverse_bits)
TFC_UNARY(on_floats, sqrt, sqrt)
TFC_UNARY(on_floats, rsqrt, rsqrt)
TFC_UNARY(on_floats, cbrt, cbrt)
TFC_UNARY(on_floats, exp, exp)
TFC_UNARY(on_floats, exp2, exp2)
TFC_UNARY(on_floats, expm1, expm1)
TFC_UNARY(on_floats, log, log)
TFC_UNARY(on_floats, log2, log2)
TFC_UNARY(on_floats, log10, log10)
TFC_UNARY(on_floats, log1p, log1p)
TFC_UNARY(on_floats, sin, sin)
TFC_UNARY(on_floats, cos, cos)
TFC_UNARY(on_floats, sinpi, sinpi)
TFC_UNARY(on_floats, cospi, cospi)
TFC_UNARY(on_floats, tan, tan)
TFC_UNARY(on_floats, asin, asin)
TFC_UNARY(on_floats, acos, acos)
TFC_UNARY(on_floats, atan, atan)
TFC_UNARY(on_floats, sinh, sinh)
TFC_UNARY(on_floats, cosh, cosh)
TFC_UNARY(on_floats, tanh, tanh)
TFC_UNARY(on_floats, asinh, asinh)
TFC_UNARY(on_floats, acosh, acosh)
TFC_UNARY(on_floats, atanh, atanh)
TFC_UNARY(on_floats, erf, erf)
TFC_BINARY(plain, add, add)
TFC_BINARY(plain, subtract, sub)
TFC_BINARY(plain, multiply, mul)
TFC_BINARY(plain, minimum, min)
TFC_BINARY(plain, maximum, max)
TFC_BINARY(plain, mulhi, mulhi)
TFC_BINARY(plain, bitwise_and, bit_and)
TFC_BINARY(plain, bitwise_or, bit_or)
TFC_BINARY(plain, bitwise_xor, bit_xor)
TFC_BINARY(plain, bitwise_left_shift, shl)
TFC_BINARY(plain, bitwise_right_shift, shr)
TFC_BINARY(on_floats, divide, div)
TFC_BINARY(on_floats, atan2, atan2)
TFC_BINARY(on_floats, hypot, hypot)
TFC_BINARY(on_floats, copysign, copysign)
// clang-format on

#undef TFC_UNARY
#undef TFC_BINARY

Tensor abs(const Operand& x) {
  return x.defined() && x.dtype() == bool_ ? Tensor(x) : plain(Op::abs, "abs", {x}, x.where);
}
Tensor floor(const Operand& x) { return rounded(Op::floor, "floor", x); }
Tensor ceil(const Operand& x) { return rounded(Op::ceil, "ceil", x); }
Tensor trunc(const Operand& x) { return rounded(Op::trunc, "trunc", x); }
Tensor round(const Operand& x) { return rounded(Op::round, "round", x); }

Tensor fma(const Operand& a, const Operand& b, const Operand& c) {
  const CallSite at(a.where);
  return is_float(promoted("fma", {a, b, c}).dtype) ? plain(Op::fma, "fma", {a, b, c}, a.where) : a * b + c;
}

Tensor equal(const Operand& a, const Operand& b) { return compare(Op::eq, "equal", a, b, a.where); }
Tensor not_equal(const Operand& a, const Operand& b) { return compare(Op::ne, "not_equal", a, b, a.where); }
Tensor less(const Operand& a, const Operand& b) { return compare(Op::lt, "less", a, b, a.where); }
Tensor less_equal(const Operand& a, const Operand& b) { return compare(Op::le, "less_equal", a, b, a.where); }
Tensor greater(const Operand& a, const Operand& b) { return compare(Op::lt, "greater", b, a, a.where); }
Tensor greater_equal(const Operand& a, const Operand& b) { return compare(Op::le, "greater_equal", b, a, a.where); }

Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  return pointwise("where", condition.where, {condition, a, b}, [](const Tensors& in) {
    ElementType type = promoted("where", {in[1], in[2]});
    if (!in[0].is_weak()) type = {settled(type)};
    return apply(Op::select, "where", {truth(in[0]), converted(in[1], type), converted(in[2], type)});
  });
}

Tensor logical_not(const Operand& x) {
  return pointwise("logical_not", x.where, {x}, [](const Tensors& in) { return ~truth(in[0]); });
}

Tensor logical_and(const Operand& a, const Operand& b) {
  return pointwise("logical_and", a.where, {a, b}, [](const Tensors& in) { return where(in[0], truth(in[1]), false); });
}

Tensor logical_or(const Operand& a, const Operand& b) {
  return pointwise("logical_or", a.where, {a, b}, [](const Tensors& in) { return where(in[0], true, truth(in[1])); });
}

Tensor logical_xor(const Operand& a, const Operand& b) {
  return pointwise("logical_xor", a.where, {a, b}, [](const Tensors& in) { return truth(in[0]) ^ truth(in[1]); });
}

Tensor bitcast(const Operand& x, DType dtype) {
  return fused({"bitcast", dtype}, x.where, {x}, [&](const Tensors& in) {
    const Tensor from = in[0].is_weak() && size_of(dtype) == 8 ? in[0] : settled(in[0]);
    if (is_complex(from.dtype()) || is_complex(dtype))
      fail("bitcast takes no complex numbers; use real, imag and complex");
    if (size_of(from.dtype()) != size_of(dtype) || (dtype == bool_ && from.dtype() != bool_))
      fail("bitcast needs a number type of the same size, but got {} and {}", describe(from), name_of(dtype));
    return from.dtype() == bool_ ? converted(from, {dtype}) : wrap(builder().bitcast(value_of(from), dtype));
  });
}

DType result_type(const Tensors& operands, Location where) {
  const CallSite at(where);
  return settled(promoted("result_type", operands));
}

}  // namespace tfc
