// Runs each statement as it is drawn, to learn its shape and magnitude, and to drop it if it fails.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontend/script/binding/binding.h"
#include "frontend/script/syntax/source.h"
#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

constexpr int most_fraction_bits = 64;
constexpr size_t most_axes = 5;
constexpr double most_work = 5e6;

class OnInterp {
 public:
  OnInterp() { set_default_device(Device::Kind::interp); }
  ~OnInterp() { set_default_device(outer_); }
  OnInterp(const OnInterp&) = delete;
  OnInterp& operator=(const OnInterp&) = delete;

 private:
  Device outer_ = default_device();
};

void observe(const Tensor& x, ValueFacts& facts) {
  double scale = std::ldexp(1.0, facts.fraction_bits);
  for (const double element : x.to_vector<double>()) {
    facts.finite &= std::isfinite(element);
    if (!std::isfinite(element)) continue;
    facts.magnitude = std::max(facts.magnitude, std::abs(element));
    while (facts.fraction_bits < most_fraction_bits && std::trunc(element * scale) != element * scale) {
      ++facts.fraction_bits;
      scale *= 2;
    }
  }
}

bool takes_too_long(const Rule& rule, const std::vector<ValueFacts>& operands) {
  double elements = 1, longest = 1;
  for (const ValueFacts& x : operands) {
    elements = std::max(elements, static_cast<double>(x.largest_numel()));
    for (const std::vector<int64_t>& shape : x.shapes)
      for (const int64_t size : shape) longest = std::max(longest, static_cast<double>(size));
  }
  int power = 0;
  if (rule.limits & Rule::quadratic) power = 1;
  if (rule.limits & Rule::cubic) power = 2;
  double work = elements * std::pow(longest, power);
  for (int call = 0; call < call_count && (rule.limits & Rule::folds_rows); ++call) {
    const std::vector<int64_t>& values = operands[0].shapes[call];
    const auto rows = static_cast<double>(operands.back().shapes[call][0]);
    work = std::max(work, std::accumulate(values.begin() + 1, values.end(),
                                          rows * (rows + static_cast<double>(values[0])), std::multiplies()));
  }
  return work > most_work;
}

}  // namespace

int64_t ValueFacts::largest_numel() const {
  int64_t largest = 0;
  for (const std::vector<int64_t>& shape : shapes)
    // An empty axis counts as 1, since an input may be cut from a larger one, and a reduction may drop it.
    largest = std::max(
        largest, std::accumulate(shape.begin(), shape.end(), int64_t{1},
                                 [](int64_t product, int64_t size) { return product * std::max<int64_t>(size, 1); }));
  return largest;
}

Reference::Reference(const Program& program, int64_t most_elements)
    : use_(program.use),
      calls_(program.calls),
      most_elements_(most_elements),
      sessions_{script::Session(script::standard_library()), script::Session(script::standard_library())} {
  static const script::Source& helpers = script::add_source("<helpers>", script_helpers());
  for (int call = 0; call < call_count; ++call) {
    sessions_[call].run(helpers);
    sessions_[call].run(script::add_source("<call>", fmt::format("call = {}", call)));
  }
}

std::optional<ValueFacts> Reference::run(const Statement& statement) {
  const OnInterp on_interp;
  const int number = static_cast<int>(facts_.size());
  const script::Source& source = script::add_source("<statement>", script_of(statement, number));
  ValueFacts facts;
  for (int call = 0; call < calls_; ++call) {
    sessions_[call].run(source);
    const Tensor x = sessions_[call].get(fmt::format("v{}", number)).tensor();
    facts.dtype = x.dtype();
    facts.shapes[call] = x.sizes();
    if (x.is_weak() || facts.largest_numel() > most_elements_ || x.rank() > most_axes) return std::nullopt;
    observe(x, facts);
  }
  if (calls_ == 1) facts.shapes[1] = facts.shapes[0];
  return facts;
}

bool Reference::add(const Statement& statement) {
  int refused = Rule::unlimited;
  if (differentiates(use_)) refused = Rule::no_gradient;
  if (use_ == Use::vmap) refused = Rule::no_vmap;
  if (statement.rule && (statement.rule->limits & refused)) return false;
  std::vector<ValueFacts> operands;
  for (const int operand : statement.operands) operands.push_back(facts_[operand]);
  if (statement.rule && takes_too_long(*statement.rule, operands)) return false;
  std::optional<ValueFacts> facts;
  try {
    facts = run(statement);
  } catch (const Error&) {
    return false;
  }
  if (!facts) return false;
  // Finite differences need every digit.
  const bool is_finite_f64 = facts->dtype == f64 && facts->finite;
  if (differentiates(use_) && is_float(facts->dtype) && !is_finite_f64) return false;
  const std::optional<double> error = statement.rule ? error_bound(*statement.rule, operands, *facts) : 0;
  if (!error) return false;
  facts->error = *error;
  facts_.push_back(*facts);
  return true;
}

}  // namespace tfc::fuzz
