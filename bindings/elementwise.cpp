#include <cmath>

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/operators.h"
#include "tfc/complex.h"
#include "tfc/elementwise.h"
#include "tfc/indexing.h"
#include "tfc/numeric.h"

namespace tfc::script {
namespace {

Value call_abs(const Value& x) {
  if (x.is_integer()) return x.wide_integer() < 0 ? apply(PrefixOperator::minus, x) : x.wide_integer();
  return abs(x.tensor());
}

/// Python's `round` of an integer: `round(1250, -2)` is 1200, since a half goes to the even neighbour.
Value rounded_integer(Integer x, int64_t digits) {
  constexpr int most_digits = 37;
  if (digits < -most_digits) return 0;
  Integer unit = 1;
  for (; digits < 0; ++digits) unit *= 10;
  const Integer rest = x % unit;
  const Integer twice = 2 * (rest < 0 ? -rest : rest);
  const bool rounds_away_from_zero = twice > unit || (twice == unit && x / unit % 2 != 0);
  if (!rounds_away_from_zero) return x - rest;
  return apply(Operator::add, Value(x - rest), Value(x < 0 ? -unit : unit));  // This checks for overflow.
}

Value call_round(const Value& x, const Value& digits) {
  if (x.is_integer()) return digits.is_none() ? x : rounded_integer(x.wide_integer(), digits.integer());
  if (digits.is_none())
    return x.is_number() ? (*standard_library().find("int"))({std::nearbyint(x.real())}) : round(x.tensor());
  // A host float goes through its decimal text, as in Python. Scaling by a power of ten would round twice.
  if (x.kind() == Value::Kind::real && digits.integer() >= 0 && std::isfinite(x.real()))
    return (*standard_library().find("float"))({format_value(x, fmt::format(".{}f", digits.integer()))});
  const double scale = std::pow(10.0, digits.real());
  return round(x.tensor() * scale) / scale;
}

Value jagged_product(const Builtin&, Values factors) {
  const Jagged& x = first_jagged(factors);
  return jagged_value(lined_up(factors[0], x) * lined_up(factors[1], x));
}

Value call_where(const Tensor& condition, const OptionalTensor& a, const OptionalTensor& b) {
  if (a.defined() != b.defined()) fail("where needs both a and b, or neither");
  if (a.defined()) return where(condition, a, b);
  return tuple_of(values_of(nonzero(condition)));
}

Value jagged_where(const Builtin& dense, Values arguments) {
  if (arguments[1].is_none()) fail("where needs both a and b for a jagged tensor");
  return each_element(dense, std::move(arguments));
}

const Binding elementwise_functions[] = {
    {"abs(x: TensorLike) -> Tensor", "The absolute value.", call_abs},
    {"round(x: TensorLike, digits: int | None=None) -> Tensor", "Rounds, with halves going to the even neighbour.",
     call_round},
    {"negative(x)", "-x", unary<negative>},
    {"positive(x)", "+x", unary<positive>},
    {"complex(real, imag=0)", "real + imag * 1j. As a dtype, it is c128.", binary<make_complex>},
    {"real(x)", "The real part.", unary<real>},
    {"imag(x)", "The imaginary part.", unary<imag>},
    {"angle(x)", "The angle of a complex number, from -pi to pi.", unary<angle>},
    {"conj(x)", "The complex conjugate.", unary<conj>},
    {"sign(x)", "-1, 0 or 1.", unary<sign>},
    {"square(x)", "x * x", unary<square>},
    {"reciprocal(x)", "1 / x", unary<reciprocal>},
    {"floor(x)", "Rounds down.", unary<floor>},
    {"ceil(x)", "Rounds up.", unary<ceil>},
    {"trunc(x)", "Rounds towards zero.", unary<trunc>},
    {"fract(x)", "x - floor(x)", unary<fract>},
    {"sqrt(x)", "The square root.", unary<sqrt>},
    {"rsqrt(x)", "1 / sqrt(x)", unary<rsqrt>},
    {"cbrt(x)", "The cube root.", unary<cbrt>},
    {"exp(x)", "e to the power x.", unary<exp>},
    {"exp2(x)", "2 to the power x", unary<exp2>},
    {"expm1(x)", "exp(x) - 1, exact near 0.", unary<expm1>},
    {"log(x)", "The natural logarithm.", unary<log>},
    {"log2(x)", "The logarithm to base 2.", unary<log2>},
    {"log10(x)", "The logarithm to base 10.", unary<log10>},
    {"log1p(x)", "log(1 + x), exact near 0.", unary<log1p>},
    {"sin(x)", "The sine.", unary<sin>},
    {"cos(x)", "The cosine.", unary<cos>},
    {"sinpi(x)", "sin(pi * x)", unary<sinpi>},
    {"cospi(x)", "cos(pi * x)", unary<cospi>},
    {"tan(x)", "The tangent.", unary<tan>},
    {"asin(x)", "The inverse sine.", unary<asin>},
    {"acos(x)", "The inverse cosine.", unary<acos>},
    {"atan(x)", "The inverse tangent.", unary<atan>},
    {"sinh(x)", "The hyperbolic sine.", unary<sinh>},
    {"cosh(x)", "The hyperbolic cosine.", unary<cosh>},
    {"tanh(x)", "The hyperbolic tangent.", unary<tanh>},
    {"asinh(x)", "The inverse hyperbolic sine.", unary<asinh>},
    {"acosh(x)", "The inverse hyperbolic cosine.", unary<acosh>},
    {"atanh(x)", "The inverse hyperbolic tangent.", unary<atanh>},
    {"arcsin(x)", "The same as asin.", unary<arcsin>},
    {"arccos(x)", "The same as acos.", unary<arccos>},
    {"arctan(x)", "The same as atan.", unary<arctan>},
    {"arcsinh(x)", "The same as asinh.", unary<arcsinh>},
    {"arccosh(x)", "The same as acosh.", unary<arccosh>},
    {"arctanh(x)", "The same as atanh.", unary<arctanh>},
    {"degrees(x)", "From radians to degrees.", unary<degrees>},
    {"radians(x)", "From degrees to radians.", unary<radians>},
    {"erf(x)", "The error function.", unary<erf>},
    {"sigmoid(x)", "1 / (1 + exp(-x))", unary<sigmoid>},
    {"isnan(x)", "Whether x is NaN.", unary<isnan>},
    {"isinf(x)", "Whether x is infinite.", unary<isinf>},
    {"isfinite(x)", "Whether x is neither infinite nor NaN.", unary<isfinite>},
    {"signbit(x)", "Whether the sign bit is set.", unary<signbit>},
    {"logical_not(x)", "Whether x is zero.", unary<logical_not>},
    {"bitwise_invert(x)", "~x", unary<bitwise_invert>},
    {"popcount(x)", "The number of bits that are set.", unary<popcount>},
    {"clz(x)", "The number of leading zero bits.", unary<clz>},
    {"reverse_bits(x)", "The bits in reverse order.", unary<reverse_bits>},
    {"add(a, b)", "a + b", binary<add>},
    {"subtract(a, b)", "a - b", binary<subtract>},
    {"multiply(a, b)", "a * b", binary<multiply>, jagged_product},
    {"divide(a, b)", "a / b, a float also for integers.", binary<divide>},
    {"floor_divide(a, b)", "a // b", binary<floor_divide>},
    {"ceil_divide(a, b)", "Integer division that rounds up.", binary<ceil_divide>},
    {"remainder(a, b)", "a % b, with the sign of b.", binary<remainder>},
    {"mod(a, b)", "The same as remainder.", binary<tfc::mod>},
    {"fmod(a, b)", "The remainder with the sign of a.", binary<fmod>},
    {"pow(a, b)", "a ** b", binary<pow>},
    {"power(a, b)", "The same as pow.", binary<power>},
    {"minimum(a, b)", "The smaller, or NaN.", binary<minimum>},
    {"maximum(a, b)", "The larger, or NaN.", binary<maximum>},
    {"atan2(a, b)", "The angle of the point (b, a).", binary<atan2>},
    {"arctan2(a, b)", "The same as atan2.", binary<arctan2>},
    {"hypot(a, b)", "sqrt(a * a + b * b), without overflow.", binary<hypot>},
    {"copysign(a, b)", "The size of a with the sign of b.", binary<copysign>},
    {"nextafter(a, b)", "The next float after a towards b.", binary<nextafter>},
    {"logaddexp(a, b)", "log(exp(a) + exp(b)), without overflow.", binary<logaddexp>},
    {"mulhi(a, b)", "The upper half of the double-width product.", binary<mulhi>},
    {"equal(a, b)", "a == b", binary<equal>},
    {"not_equal(a, b)", "a != b", binary<not_equal>},
    {"less(a, b)", "a < b", binary<less>},
    {"less_equal(a, b)", "a <= b", binary<less_equal>},
    {"greater(a, b)", "a > b", binary<greater>},
    {"greater_equal(a, b)", "a >= b", binary<greater_equal>},
    {"logical_and(a, b)", "Whether both are true.", binary<logical_and>},
    {"logical_or(a, b)", "Whether either is true.", binary<logical_or>},
    {"logical_xor(a, b)", "Whether exactly one is true.", binary<logical_xor>},
    {"bitwise_and(a, b)", "a & b", binary<bitwise_and>},
    {"bitwise_or(a, b)", "a | b", binary<bitwise_or>},
    {"bitwise_xor(a, b)", "a ^ b", binary<bitwise_xor>},
    {"bitwise_left_shift(a, b)", "a << b", binary<bitwise_left_shift>},
    {"bitwise_right_shift(a, b)", "a >> b", binary<bitwise_right_shift>},
    {"where(condition, a=None, b=None) -> Tensor",
     "a where the condition holds, and b elsewhere. Without them, the tuple nonzero(condition).", call_where,
     jagged_where},
    {"fma(a, b, c)", "a * b + c, rounded once.", ternary<fma>},
    {"lerp(a, b, t)", "a at t = 0, and b at t = 1.", ternary<lerp>},
    {"smoothstep(low, high, x)", "Rises smoothly from 0 at low to 1 at high.", ternary<smoothstep>},
    {"clip(x, min=None, max=None)", "x, kept within the bounds.",
     [](const Tensor& x, const OptionalTensor& min, const OptionalTensor& max) { return clip(x, min, max); }},
    {"nan_to_num(x, *, nan=0, posinf=None, neginf=None)",
     "Replaces NaN, and the infinities: by default with the dtype's finite limits.",
     [](const Tensor& x, const Tensor& nan, const OptionalTensor& posinf, const OptionalTensor& neginf) {
       return nan_to_num(x, {nan, posinf, neginf});
     },
     each_entry},
    {"isclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False)", "Where abs(a - b) <= atol + rtol * abs(b).",
     [](const Tensor& a, const Tensor& b, const Tensor& rtol, const Tensor& atol, bool equal_nan) {
       return isclose(a, b, {rtol, atol, equal_nan});
     }},
    {"astype(x, dtype)", "The same values in another dtype.",
     [](const Tensor& x, DType dtype) { return x.astype(dtype); }},
    {"bitcast(x, dtype)", "The same bits as another dtype of the same size.",
     [](const Tensor& x, DType dtype) { return bitcast(x, dtype); }},
};

}  // namespace

void add_elementwise(Library& library) { library.add("elementwise", elementwise_functions, each_element); }

}  // namespace tfc::script
