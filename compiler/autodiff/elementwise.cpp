// The derivatives of elementwise ops.

#include <cmath>
#include <numbers>

#include "compiler/autodiff/backward.h"
#include "compiler/autodiff/forward.h"

namespace tfc::autodiff {
namespace {

/// Lets derivatives be written as formulas.
struct Term {
  Builder& b;
  Value value;

  Term constant(double c) const { return {b, b.real(b.dtype(value), c)}; }
  Term operator()(Op op) const { return {b, b.apply(op, value)}; }
  Term operator()(Op op, Term other) const { return {b, b.apply(op, value, other.value)}; }
  Term operator()(Op op, double c) const { return (*this)(op, constant(c)); }
  Term operator-() const { return (*this)(Op::neg); }
  Term choose(Term yes, Term no) const { return {b, b.select(value, yes.value, no.value)}; }
};

#define TFC_OPERATOR(symbol, op)                                                   \
  [[maybe_unused]] Term operator symbol(Term x, Term y) { return x(Op::op, y); }   \
  [[maybe_unused]] Term operator symbol(Term x, double y) { return x(Op::op, y); } \
  [[maybe_unused]] Term operator symbol(double x, Term y) { return y.constant(x)(Op::op, y); }
TFC_OPERATOR(+, add)
TFC_OPERATOR(-, sub)
TFC_OPERATOR(*, mul)
TFC_OPERATOR(/, div)
#undef TFC_OPERATOR

Term sign_of(Term x) {
  const Term zero = x.constant(0);
  return zero(Op::lt, x).choose(x.constant(1), x(Op::lt, zero).choose(x.constant(-1), zero));
}

/// `leg / hypotenuse`, and its limit where the leg is infinite.
Term cosine_of(Term leg, Term hypotenuse) {
  return leg(Op::abs)(Op::eq, INFINITY).choose(sign_of(leg), leg / hypotenuse);
}

/// dy/dx for y = op(x); none where it is 0.
std::optional<Term> derivative(Op op, Term x, Term y) {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  switch (op) {
    case Op::abs: return sign_of(x);
    case Op::sqrt: return 0.5 / y;
    case Op::rsqrt: return y * y * y * -0.5;
    case Op::cbrt: return 1 / (3 * y * y);
    case Op::exp: return y;
    case Op::exp2: return y * ln2;
    case Op::expm1: return x(Op::exp);
    case Op::log: return 1 / x;
    case Op::log2: return (1 / ln2) / x;
    case Op::log10: return (1 / ln10) / x;
    case Op::log1p: return 1 / (x + 1);
    case Op::sin: return x(Op::cos);
    case Op::cos: return -x(Op::sin);
    case Op::sinpi: return x(Op::cospi) * pi;
    case Op::cospi: return x(Op::sinpi) * -pi;
    case Op::tan: return 1 + y * y;
    case Op::asin: return ((1 - x) * (1 + x))(Op::rsqrt);
    case Op::acos: return -((1 - x) * (1 + x))(Op::rsqrt);
    case Op::atan: return 1 / (1 + x * x);
    case Op::sinh: return x(Op::cosh);
    case Op::cosh: return x(Op::sinh);
    case Op::tanh: return 1 - y * y;
    case Op::asinh: return 1 / x(Op::hypot, 1);
    case Op::acosh: return (x - 1)(Op::rsqrt) * (x + 1)(Op::rsqrt);
    case Op::atanh: return 1 / ((1 - x) * (1 + x));
    case Op::erf: return (-(x * x))(Op::exp) * (2 * std::numbers::inv_sqrtpi);
    // Above 0, `1 - y` would lose its digits. Below, the power may overflow.
    case Op::sigmoid: return y * x.constant(0)(Op::lt, x).choose(y * (-x)(Op::exp), 1 - y);
    default: return std::nullopt;
  }
}

/// The same for operand `which` of y = op(a, b).
std::optional<Term> derivative(Op op, int which, Term a, Term b, Term y) {
  const Term own = which == 0 ? a : b, other = which == 0 ? b : a, zero = y.constant(0), one = y.constant(1);
  switch (op) {
    case Op::fma:
    case Op::mul:
    case Op::mul_zero: return other;
    case Op::div: return which == 0 ? 1 / b : -(y / b);
    case Op::fmod: return which == 0 ? one : -((a - y) / b)(Op::round);
    case Op::pow:
      if (which == 0) return b(Op::eq, zero).choose(zero, b * a(Op::pow, b - 1));
      return a(Op::eq, zero).choose(zero, y * a(Op::log));
    case Op::atan2: {
      const Term radius = a(Op::hypot, b);
      return radius(Op::eq, zero).choose(zero, cosine_of(which == 0 ? b : -a, radius) / radius);
    }
    case Op::hypot: return y(Op::eq, zero).choose(zero, cosine_of(own, y));
    case Op::copysign: return which == 0 ? std::optional(sign_of(a) * one(Op::copysign, b)) : std::nullopt;
    case Op::min:
    case Op::max: {
      const Term loses = op == Op::min ? other(Op::lt, own) : own(Op::lt, other);
      return a(Op::eq, b).choose(y.constant(0.5), loses.choose(zero, one));
    }
    default: return std::nullopt;
  }
}

Value part_of(Builder& b, Op part, Value z) { return b.add({part, {real_of(b.dtype(z)), b.shape(z)}, {z}}); }

/// The complex value that has `x` for that part, and 0 for the other.
Value complex_with(Builder& b, Op part, Value x) {
  const Value zero = b.real(b.dtype(x), 0);
  const Values parts = part == Op::real_part ? Values{x, zero} : Values{zero, x};
  return b.add({Op::make_complex, {complex_of(b.dtype(x)), b.shape(x)}, parts});
}

/// An elementwise op's derivative is diagonal, so a cotangent and a tangent are both only multiplied by it.
Value contribution(Builder& b, Value op, int which, Value seed) {
  const Node& node = b.graph()[op];
  switch (node.op) {
    case Op::copy:
    case Op::add: return seed;
    case Op::neg: return b.apply(Op::neg, seed);
    case Op::sub: return which == 0 ? seed : b.apply(Op::neg, seed);
    case Op::cast: return b.cast(seed, b.dtype(node.args[0]));
    case Op::make_complex: return part_of(b, which == 0 ? Op::real_part : Op::imag_part, seed);
    case Op::real_part:
    case Op::imag_part: return complex_with(b, node.op, seed);
    case Op::select: {
      const Value zero = b.real(b.dtype(seed), 0);
      return b.select(node.args[0], which == 1 ? seed : zero, which == 1 ? zero : seed);
    }
    default: break;
  }
  if (which == 2) return seed;
  const Term first{b, node.args[0]}, y{b, op};
  const auto slope =
      node.args.size() == 1 ? derivative(node.op, first, y) : derivative(node.op, which, first, {b, node.args[1]}, y);
  return slope ? b.apply(Op::mul_zero, seed, slope->value) : no_value;
}

}  // namespace

void pull_elementwise(Backward& pass, Value op) {
  const Values& args = pass.graph[op].args;
  for (int which = 0; which < static_cast<int>(args.size()); ++which)
    if (pass.wants(args[which])) pass.give(args[which], contribution(pass.b, op, which, pass.cotangent(op)));
}

Value push_elementwise(Builder& b, Value op, const Values& tangents) {
  const Node& node = b.graph()[op];
  if (node.op == Op::cast) return b.cast(tangents[0], node.type.dtype);
  if (node.op == Op::real_part || node.op == Op::imag_part) return part_of(b, node.op, tangents[0]);
  const auto side = [&](int which) {
    return tangents[which] == no_value ? b.real(b.dtype(node.args[which]), 0) : tangents[which];
  };
  if (node.op == Op::make_complex) {
    const Values parts{side(0), side(1)};
    return b.broadcast(b.add({node.op, {node.type.dtype, common_shape(b.graph(), parts)}, parts}), node.type.shape);
  }
  if (node.op == Op::select) return b.broadcast(b.select(node.args[0], side(1), side(2)), node.type.shape);
  Value total = no_value;
  for (int which = 0; which < std::ssize(tangents); ++which) {
    const Value term = tangents[which] == no_value ? no_value : contribution(b, op, which, tangents[which]);
    if (term != no_value) total = total == no_value ? term : b.apply(Op::add, total, term);
  }
  return total == no_value ? no_value : b.broadcast(total, node.type.shape);
}

}  // namespace tfc::autodiff
