#include "frontend/export/chooser.h"

#include <algorithm>

#include "frontend/jit/range_variants.h"

namespace tfc::detail {
namespace {

using compiler::Facts;
using compiler::Guard;
using compiler::Input;
using rt::StepKind;
using rt::Term;

/// Writes a chooser. Register n holds symbol n. A Plan has no comparisons, so those are made of arithmetic, min and
/// max.
class ChooserBuilder {
 public:
  explicit ChooserBuilder(const SizedTrace& traced) {
    plan.registers = static_cast<int>(traced.symbols.size());
    const ir::Graph& graph = traced.program.graph;
    for (size_t i = 0; i < traced.program.inputs.size(); ++i) {
      const Input& input = traced.program.inputs[i];
      rt::Port port{graph.dtype(graph.root().params[i])};
      for (const int symbol : input.symbols)
        port.shape.push_back(Term::reg(symbol == Input::no_symbol ? plan.registers++ : symbol));
      if (input.is_number) {
        port.place = port.shape.empty() ? Term() : port.shape[0];
        port.shape.clear();
      } else {
        port.place = Term::slot(plan.slots++);
      }
      plan.inputs.push_back(std::move(port));
    }
  }

  void require(Term holds, std::string message) {
    plan.steps.push_back({StepKind::check, {holds, Term::number(std::ssize(plan.checks))}});
    plan.checks.push_back({std::move(message)});
  }

  Term value(const Size& size) {
    Term sum = Term::number(size.constant());
    for (const auto& [coefficient, atoms] : size.products()) {
      Term product = Term::number(coefficient);
      for (const ir::AtomRef& atom : atoms) product = apply(StepKind::mul, product, value(*atom));
      sum = apply(StepKind::add, sum, product);
    }
    return sum;
  }

  Term apply(StepKind kind, Term a, Term b) {
    const Term result = Term::reg(plan.registers++);
    plan.steps.push_back({kind, {result, a, b}});
    return result;
  }

  /// 1 or 0. The difference may wrap, but is still 0 only for equal values.
  Term is_equal(Term a, Term b) {
    const Term difference = apply(StepKind::add, a, negated(b));
    const Term sign = apply(StepKind::max, apply(StepKind::min, difference, one), Term::number(-1));
    return is_zero(apply(StepKind::mul, sign, sign));
  }
  Term is_at_most(Term a, Term b) { return is_equal(apply(StepKind::min, a, b), a); }
  Term is_zero(Term truth) { return apply(StepKind::add, one, negated(truth)); }

  static constexpr Term one{Term::Kind::number, 1};
  rt::Plan plan;

 private:
  Term negated(Term a) { return apply(StepKind::mul, a, Term::number(-1)); }

  Term value(const ir::Atom& atom) {
    // In the order of ir::Atom::Kind.
    constexpr StepKind kinds[] = {StepKind::set, StepKind::div, StepKind::mod, StepKind::min, StepKind::max};
    if (atom.kind == ir::Atom::Kind::symbol) return Term::reg(atom.id);
    const Term a = value(atom.a);
    return apply(kinds[static_cast<int>(atom.kind)], a, value(atom.b));
  }
};

}  // namespace

std::vector<Facts> variants_of(const TracedEntry& entry, const Coverage::Part& part,
                               FunctionRef<bool(const Cell&)> resizable, bool is_gpu) {
  const SizedTrace& traced = part.trace;
  const Facts general = invariant_facts(traced, traced.invariant_symbols(resizable));
  Facts likely = facts_for(traced.program, traced.symbols, -1);
  for (int symbol = 0; symbol < std::ssize(likely.sizes); ++symbol) {
    // With ranges, assume nothing about a size whose value was only guessed, so that the code for a range serves all
    // calls in that range.
    const auto name = traced.names.find(symbol);
    const bool is_guessed = name == traced.names.end() || !entry.likely.contains(name->second);
    if (general.sizes[symbol].is_constant() || (!entry.ranges.empty() && is_guessed))
      likely.sizes[symbol] = general.sizes[symbol];
  }
  std::vector<Facts> variants = range_variants(part, entry.ranges, likely);
  variants.push_back(general);
  if (is_gpu) {
    variants.push_back(variants.back());
    for (size_t i = 0; i < traced.sources.size(); ++i) {
      const bool is_callers = !traced.sources[i].variable && !traced.sources[i].frozen.defined();
      variants.back().layouts[i].is_aligned = !is_callers || traced.program.inputs[i].is_number;
    }
  }
  variants.erase(std::unique(variants.begin(), variants.end()), variants.end());
  return variants;
}

rt::Plan chooser_for(const std::string& name, const SizedTrace& traced, const std::vector<Facts>& variants) {
  ChooserBuilder b(traced);
  for (const Guard& guard : traced.program.guards) {
    const bool is_equality = guard.relation == Guard::Relation::equal;
    const Term x = b.value(guard.a);
    const Term y = b.value(guard.b);
    const Term holds = is_equality ? b.is_equal(x, y) : b.is_at_most(x, y);
    b.require(guard.holds ? holds : b.is_zero(holds),
              fmt::format("{} was compiled for sizes where {}", name, traced.text(guard)));
  }
  for (size_t i = 0; i < traced.sources.size(); ++i) {
    if (!traced.sources[i].variable) continue;
    const std::vector<int>& symbols = traced.program.inputs[i].symbols;
    const Sizes& shape = traced.program.graph.shape(traced.program.graph.root().params[i]);
    for (size_t axis = 0; axis < symbols.size(); ++axis)
      if (symbols[axis] == Input::no_symbol && shape[axis] == 1)
        b.require(b.is_equal(b.plan.inputs[i].shape[axis], b.one),
                  fmt::format("{} was compiled for state with an axis of size 1, which has changed", name));
  }
  for (const Facts& facts : variants) {
    Term suits = b.one;
    for (int64_t symbol = 0; symbol < std::ssize(facts.sizes); ++symbol) {
      const auto& [range, divisor, typical] = facts.sizes[symbol];
      if (!facts.sizes[symbol].is_known()) continue;
      const Term size = Term::reg(symbol);
      for (const Term holds : {b.is_at_most(Term::number(range.min), size), b.is_at_most(size, Term::number(range.max)),
                               b.is_equal(b.apply(StepKind::mod, size, Term::number(divisor)), Term::number(0))})
        suits = b.apply(StepKind::min, suits, holds);
    }
    b.plan.outputs.push_back({i64, suits});
  }
  return std::move(b.plan);
}

}  // namespace tfc::detail
