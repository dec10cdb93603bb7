#pragma once

// Writes a Plan's steps, and keeps track of which register holds which size.

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace tfc::compiler {

class PlanWriter {
 public:
  using Term = rt::Term;
  using StepKind = rt::StepKind;

  rt::Plan plan;

  void step(StepKind kind, std::vector<Term> terms) { steps_->push_back({kind, std::move(terms)}); }
  /// Collects the steps that `body` writes. The sizes that it computes are forgotten afterwards.
  std::vector<rt::Step> block(FunctionRef<void()> body);
  void add(rt::Step step) { steps_->push_back(std::move(step)); }

  Term new_register() { return Term::reg(plan.registers++); }
  Term new_slot();
  /// For a slot that is empty from here on.
  void recycle(Term slot) { free_slots_.push_back(slot); }

  /// An arithmetic step, or its result if that is known.
  Term apply(StepKind kind, Term a, Term b);
  /// An elementwise op on i64 or bool.
  Term apply(ir::Op op, DType result, const std::vector<Term>& operands);
  Term size(const ir::Size& size);
  void bind(const ir::Size& symbol, Term term) { symbols_[symbol.as_symbol().value_or(0)] = term; }

 private:
  Term subtract(Term a, Term b) { return apply(StepKind::add, a, apply(StepKind::mul, b, Term::number(-1))); }
  Term differs(Term a, Term b);

  std::vector<rt::Step>* steps_ = &plan.steps;
  std::vector<Term> free_slots_;
  std::unordered_map<int, Term> symbols_;
  std::unordered_map<ir::Size, Term, ir::SizeHash> sizes_;
  ir::Sizes computed_;  ///< The keys of `sizes_`, oldest first.
};

}  // namespace tfc::compiler
