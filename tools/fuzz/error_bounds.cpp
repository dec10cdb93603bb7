// Most values of a short program must match bit for bit: inputs are small multiples of a half, whose sums and products
// are exact in any order. The others carry a bound on their error, and only continuous statements may use them.

#include <algorithm>
#include <cctype>
#include <cmath>

#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

/// The product of two such values still fits an f16.
constexpr double largest_in_long_programs = 200;

/// The bits of a float's significand. Other dtypes count as f64.
int precision_of(DType dtype) {
  switch (dtype) {
    case f16: return 11;
    case bf16: return 8;
    case f32: return 24;
    default: return 53;
  }
}

/// For a rule of which only its kind of rounding is known.
std::optional<double> rough_bound(const Rule& rule, const std::vector<ValueFacts>& operands, const ValueFacts& result) {
  double inherited = 0, product = 1, terms = 1;
  int precision = precision_of(result.dtype), accumulated = precision_of(accumulator_of(result.dtype)), fractions = 0;
  bool finite = result.finite;
  for (size_t i = 0; i < operands.size(); ++i) {
    const ValueFacts& x = operands[i];
    if (x.error > 0 && std::isupper(rule.operands[3 * i])) return std::nullopt;
    inherited += x.error;
    product *= std::max(x.magnitude, 1.0);
    terms = std::max(terms, static_cast<double>(x.largest_numel()));
    fractions += x.fraction_bits;
    finite &= x.finite;
    precision = std::min(precision, precision_of(x.dtype));
    accumulated = std::min(accumulated, precision_of(accumulator_of(x.dtype)));
  }
  if (rule.limits & Rule::unwidened) accumulated = precision;
  const bool has_few_bits = std::log2(product * terms) + fractions + 2 < accumulated;
  if (inherited == 0 && (!is_float(result.dtype) || rule.rounding == Rounding::none)) return 0;
  if (inherited == 0 && rule.rounding == Rounding::sums && has_few_bits) return 0;
  if (!is_float(result.dtype) || (inherited > 0 && !finite)) return std::nullopt;

  double error = inherited + std::ldexp(std::max(result.magnitude, 1.0), 1 - precision);
  if (rule.rounding != Rounding::none) {
    // Errors of many terms mostly cancel.
    const int64_t totals = rule.limits & Rule::running ? 1 : std::max<int64_t>(result.largest_numel(), 1);
    const double spread = std::sqrt(terms / static_cast<double>(totals));
    const double scale = std::max(result.magnitude, product * std::max(spread, 1.0));
    error = std::ldexp(scale, 6 - accumulated) + std::ldexp(scale, 2 - precision);
    for (const ValueFacts& x : operands) error += 4 * x.error * scale / std::max(x.magnitude, 1.0);
  }
  if (result.magnitude > 1e4 || error > 0.1 * std::max(result.magnitude, 1.0)) return std::nullopt;
  return error;
}

/// The most elements that are added into one element of the result.
double terms_of(const ValueFacts& operand, const ValueFacts& result) {
  int64_t terms = operand.largest_numel() / result.largest_numel();
  for (const std::vector<int64_t>& shape : operand.shapes)
    for (const int64_t size : shape) terms = std::max(terms, size);
  return static_cast<double>(std::max<int64_t>(terms, 1));
}

/// Forward error analysis in the maximum norm: the operands' errors times the slope, and the statement's own roundings.
std::optional<double> bound_by_slope(const Rule& rule, double slope, const std::vector<ValueFacts>& operands,
                                     const ValueFacts& result) {
  double inherited = 0;
  double magnitude = 1;
  for (const ValueFacts& x : operands) {
    if (!x.finite || x.magnitude > largest_in_long_programs) return std::nullopt;
    inherited += x.error;
    magnitude = std::max(magnitude, x.magnitude);
  }
  if (is_invariant(&rule)) return 0;
  if (!result.finite || result.magnitude > largest_in_long_programs) return std::nullopt;

  const double terms = rule.limits & (Rule::averages | Rule::totals) ? terms_of(operands[0], result) : 0;
  double gain = 1;
  if (rule.limits & Rule::multiplies) gain *= magnitude;
  if (rule.limits & Rule::totals) gain *= terms;
  const double scale = std::max(result.magnitude, gain * magnitude);
  const double ulp = std::ldexp(scale, 1 - precision_of(result.dtype));
  const double accumulator_ulp = std::ldexp(scale, 1 - precision_of(accumulator_of(result.dtype)));

  double error = slope * gain * inherited;
  if (rule.rounding == Rounding::sums) error += 3 * ulp;
  if (rule.rounding == Rounding::approximate) error += 8 * ulp;
  error += 2 * std::sqrt(terms) * accumulator_ulp;  // The roundings of many terms mostly cancel.

  // In 16 bits every bound is loose after a few statements. Such programs go on, for the sake of their invariants.
  if (is_half(result.dtype)) return error;
  const double most_relative_error = result.dtype == f32 ? 2e-3 : 1e-10;
  if (error > most_relative_error * std::max(result.magnitude, 1.0)) return std::nullopt;
  return error;
}

}  // namespace

std::optional<double> error_bound(const Rule& rule, const std::vector<ValueFacts>& operands, const ValueFacts& result) {
  return rule.slope ? bound_by_slope(rule, *rule.slope, operands, result) : rough_bound(rule, operands, result);
}

}  // namespace tfc::fuzz
