#include "compiler/backend/cuda/expressions.h"

#include <cmath>

#include "runtime/support/fail.h"

namespace tfc::cuda {
namespace {

using ir::Op;

std::string call(std::string_view function, const std::vector<std::string>& arguments) {
  std::string text = std::string(function) + '(';
  for (size_t i = 0; i < arguments.size(); ++i) text += (i > 0 ? ", " : "") + arguments[i];
  return text + ')';
}

std::string as(DType dtype, const std::string& x) { return call(name_of(dtype), {x}); }

const char* symbol_of(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::sub: return "-";
    case Op::mul: return "*";
    case Op::div:
    case Op::quot: return "/";
    case Op::rem: return "%";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shl: return "<<";
    case Op::shr: return ">>";
    case Op::eq: return "==";
    case Op::ne: return "!=";
    case Op::lt: return "<";
    case Op::le: return "<=";
    default: return nullptr;
  }
}

std::string infix(Op op, const std::string& a, const std::string& b) {
  return fmt::format("{} {} {}", a, symbol_of(op), b);
}

std::string float_to_integer(DType from, DType to, const std::string& x) {
  const bool is_long = size_of(to) == 8;
  const std::string converted = fmt::format("__{}2{}{}_rz({})", from == f32 ? "float" : "double",
                                            is_signed(to) ? "" : "u", is_long ? "ll" : "int", x);
  // The conversion saturates, but gives 0 for NaN only between 32-bit types.
  const std::string whole = from == f64 || is_long ? fmt::format("({0} != {0} ? 0 : {1})", x, converted) : converted;
  if (size_of(to) >= 4) return whole;
  const int most = (1 << (8 * size_of(to) - is_signed(to))) - 1;
  return as(to, is_signed(to) ? fmt::format("max(min({}, {}), {})", whole, most, -most - 1)
                              : fmt::format("min({}, {}u)", whole, most));
}

std::string cast(DType from, DType to, const std::string& x) {
  if (from == to) return x;
  if (is_half(from)) return cast(f32, to, fmt::format("from_{}({})", name_of(from), x));
  if (is_half(to)) return fmt::format("to_{}({})", name_of(to), cast(from, f32, x));
  if (to == bool_) return x + " != 0";
  return is_float(from) && !is_float(to) ? float_to_integer(from, to, x) : as(to, x);
}

std::string on_floats(Op op, DType dtype, const std::vector<std::string>& x) {
  const std::string suffix = dtype == f32 ? "f" : "";
  switch (op) {
    case Op::neg: return '-' + x[0];
    case Op::abs: return call("fabs" + suffix, x);
    case Op::round: return call("rint" + suffix, x);
    case Op::pack_bf16:
    case Op::pack_f16:
    case Op::rough_exp2:
    case Op::rough_tanh:
    case Op::rough_reciprocal: return call(info(op).name, x);
    case Op::min: return call("min_or_nan", x);
    case Op::max: return call("max_or_nan", x);
    default: return symbol_of(op) ? infix(op, x[0], x[1]) : call(std::string(info(op).name) + suffix, x);
  }
}

std::string on_integers(Op op, DType dtype, const std::vector<std::string>& x) {
  const int width = 8 * size_of(dtype);
  const bool is_long = width == 64;
  // Signed overflow is undefined in C, and narrow types are promoted to a signed one.
  const DType word = is_long ? u64 : u32;
  const auto wrapping = [&](const std::string& operand) { return dtype == word ? operand : as(word, operand); };
  const auto narrowed = [&](const std::string& result) { return dtype == word ? result : as(dtype, result); };
  const std::string bits = to_bits(dtype, x[0]);
  switch (op) {
    case Op::neg: return narrowed("0 - " + wrapping(x[0]));
    case Op::abs:
      return is_signed(dtype) ? fmt::format("{0} < 0 ? {1} : {0}", x[0], on_integers(Op::neg, dtype, x)) : x[0];
    case Op::bit_not: return dtype == bool_ ? '!' + x[0] : '~' + x[0];
    case Op::popcount: return call(is_long ? "__popcll" : "__popc", {bits});
    case Op::clz: return is_long ? call("__clzll", {bits}) : fmt::format("__clz({}) - {}", bits, 32 - width);
    case Op::reverse_bits:
      return is_long ? call("__brevll", {bits}) : fmt::format("__brev({}) >> {}", bits, 32 - width);
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::shl: return narrowed(infix(op, wrapping(x[0]), wrapping(x[1])));
    case Op::min: return fmt::format("{0} < {1} ? {0} : {1}", x[0], x[1]);
    case Op::max: return fmt::format("{0} < {1} ? {1} : {0}", x[0], x[1]);
    case Op::mulhi:
      if (width >= 32) return call(fmt::format("__{}mul{}hi", is_signed(dtype) ? "" : "u", is_long ? "64" : ""), x);
      return fmt::format("{0}({1}) * {0}({2}) >> {3}", is_signed(dtype) ? "i32" : "u32", x[0], x[1], width);
    default:
      if (!symbol_of(op)) fail("a GPU kernel cannot do {} on {}", info(op).name, name_of(dtype));
      return infix(op, x[0], x[1]);
  }
}

}  // namespace

std::string literal(DType dtype, Bits bits) {
  if (dtype == bool_) return bits ? "true" : "false";
  if (dtype == f32 || dtype == f64) {
    const double value = to_double(dtype, bits);
    const bool is_plain =
        value == 0 || (dtype == f32 ? std::isnormal(static_cast<float>(value)) : std::isnormal(value));
    if (!is_plain) return from_bits(dtype, fmt::format("{:#x}u", bits));
    std::string text = element_to_string(dtype, bits);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    if (dtype == f32) text += 'f';
    return std::signbit(value) ? '(' + text + ')' : text;
  }
  const auto value = static_cast<int64_t>(bits);
  if (dtype == u32) return fmt::format("{}u", bits);
  if (dtype == i32 && value >= 0) return std::to_string(value);
  return as(dtype,
            is_half(dtype) || dtype == u64 || value == INT64_MIN ? fmt::format("{:#x}u", bits) : std::to_string(value));
}

std::string elementwise(Op op, DType operand, DType result, const std::vector<std::string>& x) {
  if (op == Op::select) return fmt::format("{} ? {} : {}", x[0], x[1], x[2]);
  if (op == Op::cast) return cast(operand, result, x[0]);
  if (op == Op::bitcast) return result == bool_ ? x[0] + " & 1" : from_bits(result, to_bits(operand, x[0]));
  if (!is_half(operand)) return is_float(operand) ? on_floats(op, operand, x) : on_integers(op, operand, x);
  std::vector<std::string> widened;
  for (const std::string& half : x) widened.push_back(cast(operand, f32, half));
  const std::string value = on_floats(op, f32, widened);
  return result == bool_ ? value : cast(f32, result, value);
}

std::string to_bits(DType dtype, const std::string& x) {
  if (dtype == f32) return call("__float_as_uint", {x});
  if (dtype == f64) return as(u64, call("__double_as_longlong", {x}));
  return is_unsigned(dtype) || is_half(dtype) ? x : as(unsigned_of_size(size_of(dtype)), x);
}

std::string from_bits(DType dtype, const std::string& bits) {
  if (dtype == f32) return call("__uint_as_float", {bits});
  if (dtype == f64) return call("__longlong_as_double", {bits});
  return dtype == bool_ ? as(bool_, as(u8, bits)) : as(dtype, bits);
}

}  // namespace tfc::cuda
