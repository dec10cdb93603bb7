// Branch cuts, and the values at zeros, infinities and NaN, are those of C99's annex G, as NumPy's are. The inverse
// functions use the forms in Kahan's "Branch cuts for complex elementary functions".

#include "frontend/dsl/ops/complex_math.h"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "tfc/complex.h"
#include "tfc/elementwise.h"
#include "tfc/transforms.h"

namespace tfc::detail {
namespace {

using std::numbers::ln2, std::numbers::pi;

/// x + iy
struct Parts {
  Tensor x, y;

  static Parts of(const Tensor& z) { return {real(z), imag(z)}; }
  Tensor whole() const { return make_complex(x, y); }
  /// i times the conjugate, which turns sinh into sin and so on, and keeps the signs of zeros.
  Parts swapped() const { return {y, x}; }

  double largest() const { return x.dtype() == f32 ? FLT_MAX : DBL_MAX; }
  double smallest() const { return x.dtype() == f32 ? FLT_MIN : DBL_MIN; }
  double epsilon() const { return x.dtype() == f32 ? FLT_EPSILON : DBL_EPSILON; }
  /// Whether a part's size is above `bound`, which an infinity is even beside a NaN.
  Tensor exceeds(double bound) const { return (abs(x) > bound) | (abs(y) > bound); }
};

Parts chosen(const Tensor& condition, const Parts& a, const Parts& b) {
  return {where(condition, a.x, b.x), where(condition, a.y, b.y)};
}

/// A number in the dtype of `model`, and as weak as that.
Tensor constant_like(const Tensor& model, double value) { return converted(value, element_type(model)); }

/// `factor` where the condition holds, and otherwise 1.
Tensor factor_if(const Tensor& condition, const Tensor& model, double factor) {
  return where(condition, constant_like(model, factor), constant_like(model, 1));
}

Parts product_of(const Parts& a, const Parts& b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

/// Smith's method, which forms no square.
Parts quotient_of(Parts a, Parts b) {
  // Its sums can reach twice their larger term, so huge operands are halved first.
  const Tensor above = factor_if(a.exceeds(a.largest() / 2), a.x, 0.5);
  const Tensor below = factor_if(b.exceeds(b.largest() / 2), b.x, 0.5);
  a = {a.x * above, a.y * above};
  b = {b.x * below, b.y * below};
  const Tensor is_flat = abs(b.x) >= abs(b.y);
  const Parts u = chosen(is_flat, a, {a.y, -a.x}), v = chosen(is_flat, b, {b.y, -b.x});
  const Tensor is_zero = (b.x == 0) & (b.y == 0);
  const Tensor ratio = v.y / v.x, divisor = where(is_zero, constant_like(v.x, 0), v.x + v.y * ratio);
  const Parts dividend = chosen(is_zero, a, {u.x + u.y * ratio, u.y - u.x * ratio});
  return {dividend.x / divisor * (below / above), dividend.y / divisor * (below / above)};
}

/// log |z|, which neither overflows nor loses its digits near |z| = 1.
Tensor log_modulus(const Parts& z) {
  const Tensor is_huge = z.exceeds(z.largest() / 2), is_tiny = !z.exceeds(z.smallest());
  const Tensor scale = factor_if(is_huge, z.x, 0.5) * factor_if(is_tiny, z.x, 1 / z.epsilon());
  const Tensor modulus = hypot(z.x * scale, z.y * scale);
  const Tensor long_leg = maximum(abs(z.x), abs(z.y)), short_leg = minimum(abs(z.x), abs(z.y));
  const Tensor near_one = 0.5 * log1p((long_leg - 1) * (long_leg + 1) + short_leg * short_leg);
  return where((modulus > 0.7) & (modulus < 1.7), near_one, log(modulus) - log(scale));
}

Parts log_of(const Parts& z) { return {log_modulus(z), atan2(z.y, z.x)}; }

Parts log1p_of(const Parts& z) {
  const Parts sum{1 + z.x, z.y};
  const Tensor near_zero = 0.5 * log1p(z.x * (2 + z.x) + z.y * z.y);
  return {where(hypot(z.x, z.y) < 0.5, near_zero, log_modulus(sum)), atan2(sum.y, sum.x)};
}

/// `factor * exp(x)`, also where the power alone would overflow.
Tensor times_exp(const Tensor& factor, const Tensor& x) {
  const Tensor is_large = x > 64;
  const Tensor power = exp(where(is_large, 0.5 * x, x));
  return factor * power * where(is_large, power, constant_like(x, 1));
}

Parts exp_of(const Parts& z) {
  const Parts plain{times_exp(cos(z.y), z.x), where(z.y == 0, z.y, times_exp(sin(z.y), z.x))};
  const Parts limit{exp(z.x), where(z.x < 0, constant_like(z.x, 0), z.y - z.y)};
  return chosen(isinf(z.x) & !isfinite(z.y), limit, plain);
}

Parts expm1_of(const Parts& z) {
  const Parts power = exp_of(z);
  const Tensor half_sine = sin(0.5 * z.y);
  return {where(abs(z.x) < 1, expm1(z.x) * cos(z.y) - 2 * half_sine * half_sine + 0.0, power.x - 1), power.y};
}

Parts sqrt_of(const Parts& z) {
  // The scales are squares of powers of two.
  const Tensor is_huge = z.exceeds(z.largest() / 4), is_tiny = !z.exceeds(z.smallest() / z.epsilon());
  const Tensor root_of_scale = factor_if(is_huge, z.x, 0.5) * factor_if(is_tiny, z.x, 1 / z.epsilon());
  const Tensor x = z.x * root_of_scale * root_of_scale, y = z.y * root_of_scale * root_of_scale;
  const Tensor larger = sqrt(0.5 * (abs(x) + hypot(x, y))) / root_of_scale;
  const Tensor smaller = where(larger == 0, larger, abs(z.y) / (2 * larger));
  const Parts sizes = chosen(z.x >= 0, {larger, smaller}, {smaller, larger});
  return chosen(isinf(z.y), {abs(z.y), z.y}, {sizes.x, copysign(sizes.y, z.y)});
}

/// `factor * sinh(x)` or `factor * cosh(x)`. An exact zero on either side gives zero, whatever the other is.
Tensor times_hyperbolic(const Tensor& factor, const Tensor& x, bool is_sine) {
  const Tensor sign = is_sine ? copysign(constant_like(x, 1), x) : constant_like(x, 1);
  const Tensor plain =
      where(abs(x) > 64, times_exp(0.5 * sign * factor, abs(x)), factor * (is_sine ? sinh(x) : cosh(x)));
  const Tensor zero = copysign(constant_like(x, 0), factor) * sign;
  return where((factor == 0) | (x == 0 && is_sine), zero, plain);
}

Parts hyperbolic(const Parts& z, bool is_sine) {
  const Tensor real_part = times_hyperbolic(cos(z.y), z.x, is_sine);
  return {where(isinf(z.x) & !isfinite(z.y), abs(z.x), real_part), times_hyperbolic(sin(z.y), z.x, !is_sine)};
}

Parts sinh_of(const Parts& z) { return hyperbolic(z, true); }
Parts cosh_of(const Parts& z) { return hyperbolic(z, false); }
Parts cos_of(const Parts& z) { return cosh_of({-z.y, z.x}); }

Parts tanh_of(const Parts& z) {
  const Tensor tangent = tan(z.y), sine = sinh(z.x);
  const Tensor secant_squared = 1 + tangent * tangent, divisor = 1 + secant_squared * sine * sine;
  const Parts plain{secant_squared * cosh(z.x) * sine / divisor, tangent / divisor};
  const Tensor rest = 4 * sin(z.y) * cos(z.y) * exp(-2 * abs(z.x));
  const Parts far{copysign(constant_like(z.x, 1), z.x), where(isinf(z.x), copysign(constant_like(z.x, 0), z.y), rest)};
  const Tensor is_far = isinf(z.x) | ((abs(z.x) > -std::log(z.epsilon())) & isfinite(z.y));
  const Parts result = chosen(is_far, far, plain);
  return {where(z.x == 0, z.x, result.x), where(z.y == 0, z.y, result.y)};
}

/// Past this, 1 is nothing beside z, and the inverse functions are logarithms of 2z.
Tensor is_far_out(const Parts& z) { return z.exceeds(1 / z.epsilon()); }

Parts asin_of(const Parts& z) {
  const Parts below = sqrt_of({1 - z.x, -z.y}), above = sqrt_of({1 + z.x, z.y});
  const Parts plain{atan2(z.x, below.x * above.x - below.y * above.y), asinh(below.x * above.y - below.y * above.x)};
  const Parts result = chosen(is_far_out(z), {atan2(z.x, abs(z.y)), log_modulus(z) + ln2}, plain);
  return {where(z.x == 0, z.x, result.x), copysign(result.y, z.y)};
}

Parts acos_of(const Parts& z) {
  const Parts below = sqrt_of({1 - z.x, -z.y}), above = sqrt_of({1 + z.x, z.y});
  const Tensor angle = where(is_far_out(z), atan2(abs(z.y), z.x), 2 * atan2(below.x, above.x));
  return {where(z.x == 0, constant_like(z.x, pi / 2), angle), -asin_of(z).y};
}

Parts acosh_of(const Parts& z) {
  const Parts arccosine = acos_of(z);
  return {abs(arccosine.y), copysign(arccosine.x, z.y)};
}

Parts atanh_of(const Parts& z) {
  const Tensor x = abs(z.x), distance = hypot(1 - x, z.y), modulus = hypot(0.5 * x, 0.5 * z.y);
  const Tensor near_pole = 0.5 * (ln2 - log(distance));
  const Tensor plain = where(distance < z.epsilon(), near_pole, 0.25 * log1p(4 * x / distance / distance));
  const Tensor far = where(isinf(modulus), constant_like(x, 0), 0.25 * x / modulus / modulus);
  const Tensor size = where(x == 0, x, where(is_far_out(z), far, plain));
  const Tensor far_angle =
      where(isnan(z.y) | (isnan(x) & isfinite(z.y)), x + z.y, copysign(constant_like(x, pi / 2), z.y));
  const Tensor angle = 0.5 * atan2(2 * z.y, (1 - x) * (1 + x) - z.y * z.y);
  return {copysign(size, z.x), where(is_far_out(z), far_angle, angle)};
}

/// A circular function from its hyperbolic one, or the reverse, as in sin(z) = -i sinh(iz).
template <Parts (*hyperbolic_form)(const Parts&)>
Parts turned(const Parts& z) {
  return hyperbolic_form(z.swapped()).swapped();
}

/// A function with its derivative. Differentiating the formulas above would be wrong, since on the real or imaginary
/// axis some of them select a constant.
struct Analytic {
  Op op;
  Parts (*value)(const Parts& z);
  Tensor (*slope)(const Tensor& z, const Tensor& value);
};

/// i * z
Tensor rotated(const Tensor& z) { return make_complex(-imag(z), real(z)); }

using Z = const Tensor&;
const Analytic analytic_functions[] = {
    {Op::exp, exp_of, [](Z, Z w) { return w; }},
    {Op::expm1, expm1_of, [](Z z, Z) { return exp(z); }},
    {Op::log, log_of, [](Z z, Z) { return 1 / z; }},
    {Op::log1p, log1p_of, [](Z z, Z) { return 1 / (1 + z); }},
    {Op::sqrt, sqrt_of, [](Z, Z w) { return 0.5 / w; }},
    {Op::sin, turned<sinh_of>, [](Z z, Z) { return cos(z); }},
    {Op::cos, cos_of, [](Z z, Z) { return -sin(z); }},
    {Op::tan, turned<tanh_of>, [](Z, Z w) { return 1 + w * w; }},
    {Op::sinh, sinh_of, [](Z z, Z) { return cosh(z); }},
    {Op::cosh, cosh_of, [](Z z, Z) { return sinh(z); }},
    {Op::tanh, tanh_of, [](Z, Z w) { return 1 - w * w; }},
    {Op::asin, asin_of, [](Z z, Z) { return 1 / (sqrt(1 - z) * sqrt(1 + z)); }},
    {Op::acos, acos_of, [](Z z, Z) { return -1 / (sqrt(1 - z) * sqrt(1 + z)); }},
    {Op::atan, turned<atanh_of>, [](Z z, Z) { return 1 / (1 + z * z); }},
    {Op::asinh, turned<asin_of>, [](Z z, Z) { return 1 / (sqrt(1 - rotated(z)) * sqrt(1 + rotated(z))); }},
    {Op::acosh, acosh_of, [](Z z, Z) { return 1 / (sqrt(z - 1) * sqrt(z + 1)); }},
    {Op::atanh, atanh_of, [](Z z, Z) { return 1 / ((1 - z) * (1 + z)); }},
};

Tensor apply_analytic(const Analytic& function, const Tensor& z) {
  const auto value = [&](const Tensors& in) { return Tensors{function.value(Parts::of(in[0])).whole()}; };
  if (z.is_weak()) return value({z})[0];
  const auto tangent = [slope = function.slope](const Tensors& in, const Tensors& out, const Tensors& along) {
    // As with real functions, a zero stays zero where the slope is infinite, so `where` keeps NaN out of a gradient.
    const Parts a = Parts::of(along[0]), b = Parts::of(slope(in[0], out[0]));
    const auto times = [](const Tensor& x, const Tensor& y) { return apply(Op::mul_zero, "a gradient", {x, y}); };
    return Tensors{make_complex(times(a.x, b.x) - times(a.y, b.y), times(a.x, b.y) + times(a.y, b.x))};
  };
  return custom_jvp(value, tangent, {z}, {})[0];
}

/// A real operand has no imaginary part to compute with, so an infinity beside it makes no NaN.
Tensor arithmetic(Op op, const Tensor& a, const Tensor& b) {
  const bool has_a = is_complex(a.dtype()), has_b = is_complex(b.dtype());
  if (op == Op::add || op == Op::sub) {
    const auto combine = op == Op::add ? add : subtract;
    // The result's imaginary part, if only one operand has one.
    Tensor only = imag(has_a ? a : b);
    if (!has_a && op == Op::sub) only = -only;
    return make_complex(combine(real(a), real(b)), has_a && has_b ? combine(imag(a), imag(b)) : only);
  }
  const auto combine = op == Op::mul ? multiply : divide;
  if (!has_b) return make_complex(combine(real(a), b), combine(imag(a), b));
  if (op == Op::div) return quotient_of(Parts::of(a), Parts::of(b)).whole();
  return has_a ? product_of(Parts::of(a), Parts::of(b)).whole() : make_complex(a * real(b), a * imag(b));
}

Tensor power_of(const Tensor& base, const Tensor& exponent) {
  const Tensor is_zero = base == 0;
  const Tensor power = exp(exponent * log(where(is_zero, constant_like(base, 1), base)));
  const Tensor of_zero = where(real(exponent) > 0, constant_like(base, 0), constant_like(base, NAN));
  return where(exponent == 0, constant_like(base, 1), where(is_zero, of_zero, power));
}

}  // namespace

Tensor complex_op(Op op, const char* name, const Tensors& operands, ElementType type) {
  Tensors in = operands;
  for (Tensor& x : in) x = converted(x, {is_complex(x.dtype()) ? type.dtype : real_of(type.dtype), type.weak});
  const Tensor& z = in[0];
  for (const Analytic& function : analytic_functions)
    if (function.op == op) return apply_analytic(function, z);
  switch (op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div: return arithmetic(op, in[0], in[1]);
    case Op::pow: return power_of(converted(z, type), in[1]);
    case Op::eq: return (real(in[0]) == real(in[1])) & (imag(in[0]) == imag(in[1]));
    case Op::ne: return (real(in[0]) != real(in[1])) | (imag(in[0]) != imag(in[1]));
    case Op::neg: return make_complex(-real(z), -imag(z));
    case Op::round: return make_complex(round(real(z)), round(imag(z)));
    case Op::abs: return hypot(real(z), imag(z));
    case Op::rsqrt: return 1 / sqrt(z);
    case Op::exp2: return exp(z * ln2);
    case Op::log2: return log(z) / ln2;
    case Op::log10: return log(z) / std::numbers::ln10;
    case Op::sinpi: return sin(z * pi);
    case Op::cospi: return cos(z * pi);
    case Op::sigmoid: return 1 / (1 + exp(-z));
    default: fail("{} takes no complex numbers, but got {}; use real, imag or abs", name, describe(operands));
  }
}

}  // namespace tfc::detail
