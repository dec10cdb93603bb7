// The elementwise functions that are made of several ops.

#include <cmath>

#include "frontend/dsl/trace/promotion.h"
#include "tfc/complex.h"
#include "tfc/creation.h"
#include "tfc/elementwise.h"
#include "tfc/transforms.h"

namespace tfc {
namespace {

using namespace detail;

using Body = FunctionRef<Tensor(const Tensors&)>;

/// Gives `body` floats of at least 32 bits, and rounds its result once.
Tensor in_floats(const char* name, Location where, const Tensors& operands, Body body) {
  return pointwise(name, where, operands, [&](Tensors in) {
    ElementType type = promoted(name, in);
    if (!is_inexact(type.dtype)) type.dtype = type.weak ? f64 : default_float();
    for (Tensor& x : in)
      x = converted(x, x.is_weak() ? ElementType{is_complex(x.dtype()) ? c128 : f64, true}
                                   : ElementType{accumulator_of(type.dtype)});
    return converted(body(in), type);
  });
}

/// Gives `body` operands of one dtype, which is not bool.
Tensor in_common_type(const Key& key, const char* name, const Operand& a, const Tensor& b, Body body) {
  return pointwise(key, a.where, {a, b}, [&](const Tensors& in) {
    ElementType type = promoted(name, in);
    if (type.dtype == bool_) type.dtype = type.weak ? i64 : i8;
    return body({converted(in[0], type), converted(in[1], type)});
  });
}

/// The number in the dtype of x, and as weak as x.
Tensor like(const Tensor& x, double value) { return converted(value, element_type(x)); }

Tensor bits_of(const Tensor& x) {
  if (x.is_number()) return make_number(i64, Access::state(x).number);
  return wrap(builder().bitcast(value_of(x), signed_of_size(size_of(x.dtype()))), x.is_weak());
}

Tensor power_by_squaring(Tensor base, uint64_t exponent) {
  Tensor result;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = result.defined() ? result * base : base;
    base = base * base;
  }
  return result;
}

Tensor integer_power(const Tensor& base, const Tensor& exponent) {
  Tensor result = like(base, 1), square = base;
  for (int bit = 0; bit < 8 * size_of(exponent.dtype()); ++bit) {
    result = where(((exponent >> bit) & 1) != 0, result * square, result);
    square = square * square;
  }
  return where((exponent < 0) & (abs(base) != 1), like(base, 0), result);
}

/// Whether a constant exponent is small enough for `plain_power`. NaN is not.
bool is_plain_exponent(double exponent, bool on_floats) {
  constexpr double most_for_integers = 64, most_whole = 4, most_with_root = 1.5;
  if (!on_floats) return exponent >= 0 && exponent <= most_for_integers;
  if (exponent == std::floor(exponent)) return std::abs(exponent) <= most_whole;
  const bool is_half_integer = 2 * exponent == std::floor(2 * exponent);
  return is_half_integer && std::abs(exponent) <= most_with_root;
}

/// A power as products and a square root, for the exponents that formulas are written with, such as 2, -1 and 1.5.
Tensor plain_power(const Tensor& x, double exponent) {
  if (exponent == 0) return x.is_weak() ? like(x, 1) : ones_like(x);
  if (!is_inexact(x.dtype())) return power_by_squaring(x, static_cast<uint64_t>(exponent));
  return in_floats("pow", {}, {x}, [&](const Tensors& in) {
    const auto whole = static_cast<uint64_t>(std::abs(exponent));
    if (exponent != std::floor(exponent))
      return power_by_squaring(exponent > 0 ? sqrt(in[0]) : rsqrt(in[0]), 2 * whole + 1);
    return exponent > 0 ? power_by_squaring(in[0], whole) : 1 / power_by_squaring(in[0], whole);
  });
}

}  // namespace

Tensor sign(const Operand& x) {
  return pointwise("sign", x.where, {x}, [](const Tensors& in) {
    const Tensor& v = in[0];
    if (v.dtype() == bool_) return v;
    if (is_complex(v.dtype())) return where(v == 0, like(v, 0), where(isnan(v), like(v, NAN) * NAN, v / abs(v)));
    // What is left is NaN or a zero, and both zeros give +0.
    return where(v > 0, like(v, 1), where(v < 0, like(v, -1), abs(stop_gradient(v))));
  });
}

Tensor square(const Operand& x) { return x * x; }
Tensor reciprocal(const Operand& x) { return Operand(1, x.where) / x; }

Tensor fract(const Operand& x) {
  return pointwise("fract", x.where, {x}, [](const Tensors& in) { return in[0] - floor(in[0]); });
}

Tensor sigmoid(const Operand& x) {
  return in_floats("sigmoid", x.where, {x}, [](const Tensors& in) { return apply(Op::sigmoid, "sigmoid", in); });
}

Tensor isnan(const Operand& x) { return not_equal(x, x); }

Tensor isinf(const Operand& x) {
  return pointwise("isinf", x.where, {x}, [](const Tensors& in) {
    return is_complex(in[0].dtype()) ? isinf(real(in[0])) | isinf(imag(in[0])) : abs(in[0]) == INFINITY;
  });
}

Tensor isfinite(const Operand& x) {
  return pointwise("isfinite", x.where, {x}, [](const Tensors& in) {
    return is_complex(in[0].dtype()) ? isfinite(real(in[0])) & isfinite(imag(in[0])) : abs(in[0]) < INFINITY;
  });
}

Tensor signbit(const Operand& x) {
  return pointwise("signbit", x.where, {x},
                   [](const Tensors& in) { return (is_float(in[0].dtype()) ? bits_of(in[0]) : in[0]) < 0; });
}

Tensor fmod(const Operand& a, const Operand& b) {
  return in_common_type("fmod", "fmod", a, b, [](const Tensors& in) {
    if (is_float(in[0].dtype())) return apply(Op::fmod, "fmod", in);
    const Tensor rest = in[0] % in[1];
    return where((rest != 0) & ((rest < 0) != (in[0] < 0)), rest - in[1], rest);
  });
}

Tensor remainder(const Operand& a, const Operand& b) {
  return in_common_type("remainder", "remainder", a, b, [](const Tensors& in) {
    if (!is_float(in[0].dtype())) return apply(Op::mod, "remainder", in);
    const Tensor rest = fmod(in[0], in[1]);
    return where((rest != 0) & ((rest < 0) != (in[1] < 0)), rest + in[1],
                 where((rest == 0) & (signbit(rest) != signbit(in[1])), -rest, rest));
  });
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return in_common_type("floor_divide", "floor_divide", a, b, [](const Tensors& same) {
    if (!is_float(same[0].dtype())) return apply(Op::floor_div, "floor_divide", same);
    // The rounded quotient can be whole where the true one is just below that.
    return in_floats("floor_divide", {}, same, [](const Tensors& in) {
      const Tensor rest = fmod(in[0], in[1]), quotient = in[0] / in[1];
      const Tensor whole = round((in[0] - rest) / in[1]);
      const Tensor floored = where((rest != 0) & ((rest < 0) != (in[1] < 0)), whole - 1, whole);
      return stop_gradient(where(in[1] == 0, quotient, copysign(floored, quotient)));
    });
  });
}

Tensor ceil_divide(const Operand& a, const Operand& b) {
  return in_common_type("ceil_divide", "ceil_divide", a, b, [](const Tensors& in) {
    if (is_float(in[0].dtype())) return -floor_divide(-in[0], in[1]);
    if (in[1].is_traced() || in[0].is_traced()) {
      // As one size, which the host can reason about.
      const auto x = known_integer(in[0]), y = known_integer(in[1]);
      if (x && y && y->range().min > 0 && in[0].dtype() == i64)
        return wrap(builder().size(ceil_div(*x, *y)), in[0].is_weak());
      if (y == Size(1)) return in[0];
    }
    const Tensor quotient = floor_divide(in[0], in[1]);
    return quotient + converted(in[0] % in[1] != 0, element_type(quotient));
  });
}

Tensor pow(const Operand& a, const Operand& b) {
  const CallSite at(a.where);
  const double exponent = b.is_number() && !is_complex(b.dtype()) ? b.item<double>() : NAN;
  const bool is_plain = is_plain_exponent(exponent, is_inexact(promoted("pow", {a, b}).dtype));
  return in_common_type({"pow", is_plain ? exponent : NAN}, "pow", a, b, [&](const Tensors& in) {
    if (is_plain) return plain_power(in[0], exponent);
    return is_inexact(in[0].dtype()) ? apply(Op::pow, "pow", in) : integer_power(in[0], in[1]);
  });
}

Tensor nextafter(const Operand& a, const Operand& b) {
  const CallSite at(a.where);
  if (a.is_number() && b.is_number()) return std::nextafter(a.item<double>(), b.item<double>());
  return in_common_type("nextafter", "nextafter", a, b, [](const Tensors& in) {
    const Tensor &from = in[0], &to = in[1];
    if (!is_float(from.dtype())) fail("nextafter needs floats, but got {}", describe(in));
    // Neighbouring floats of one sign have neighbouring bits, which grow away from zero.
    const Tensor bits = bits_of(from);
    const Tensor away = where((from < to) == (from > 0), bits + 1, bits - 1);
    const Tensor next =
        wrap(builder().bitcast(value_of(where(from == 0, like(bits, 1), away)), from.dtype()), from.is_weak());
    return where(isnan(from) | isnan(to), from + to, where(from == to, to, where(from == 0, copysign(next, to), next)));
  });
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  return in_floats("logaddexp", a.where, {a, b}, [](const Tensors& in) {
    // One choice of side for both terms keeps every derivative right at a tie, where `maximum` has a kink.
    const Tensor first_is_larger = in[0] > in[1];
    const Tensor larger = where(first_is_larger, in[0], in[1]), smaller = where(first_is_larger, in[1], in[0]);
    const Tensor are_one_infinity = isinf(larger) & (smaller == larger);
    const Tensor gap = where(are_one_infinity, 0, smaller - larger);
    return where(are_one_infinity, (in[0] + in[1]) / 2, larger + log1p(exp(gap)));
  });
}

Tensor clip(const Operand& x, const Tensor& low, const Tensor& high) {
  return pointwise("clip", x.where, {x, low, high}, [](const Tensors& in) {
    Tensor y = in[0];
    // At a bound, `maximum` would share the gradient with it.
    const auto bounded = [&](const Tensor& bound, bool from_below) {
      if (!is_float(promoted("clip", {y, bound}).dtype)) return from_below ? maximum(y, bound) : minimum(y, bound);
      return where((from_below ? y < bound : y > bound) | isnan(bound), bound, y);
    };
    if (in[1].defined()) y = bounded(in[1], true);
    return in[2].defined() ? bounded(in[2], false) : y;
  });
}

Tensor lerp(const Operand& a, const Operand& b, const Operand& t) {
  return in_floats("lerp", a.where, {a, b, t}, [](const Tensors& in) {
    // Starting from the nearer end makes the result exact at both t = 0 and t = 1.
    const Tensor span = in[1] - in[0];
    const Tensor near_a = real(in[2]) < 0.5;
    return where(near_a, in[0], in[1]) + where(near_a, in[2], in[2] - 1) * span;
  });
}

Tensor smoothstep(const Operand& low, const Operand& high, const Operand& x) {
  return in_floats("smoothstep", x.where, {low, high, x}, [](const Tensors& in) {
    const Tensor t = clip((in[2] - in[0]) / (in[1] - in[0]), 0, 1);
    return t * t * (3 - 2 * t);
  });
}

}  // namespace tfc
