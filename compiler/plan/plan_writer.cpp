#include "compiler/plan/plan_writer.h"

#include <utility>

namespace tfc::compiler {

using namespace ir;
using rt::StepKind;
using rt::Term;

std::vector<rt::Step> PlanWriter::block(FunctionRef<void()> body) {
  std::vector<rt::Step> steps;
  std::vector<rt::Step>* outer = std::exchange(steps_, &steps);
  const size_t known = computed_.size();
  body();
  while (computed_.size() > known) {
    sizes_.erase(computed_.back());
    computed_.pop_back();
  }
  steps_ = outer;
  return steps;
}

Term PlanWriter::new_slot() {
  if (free_slots_.empty()) return Term::slot(plan.slots++);
  const Term slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

Term PlanWriter::apply(StepKind kind, Term a, Term b) {
  const Term neutral = Term::number(kind == StepKind::add ? 0 : 1);
  if (kind == StepKind::add || kind == StepKind::mul) {
    if (a == neutral || b == neutral) return a == neutral ? b : a;
    if (a.kind == Term::Kind::number && b.kind == Term::Kind::number)
      return Term::number(
          static_cast<int64_t>(evaluate(kind == StepKind::add ? Op::add : Op::mul, i64, i64, a.value, b.value)));
  }
  if (kind == StepKind::div && b == neutral) return a;
  const Term result = new_register();
  step(kind, {result, a, b});
  return result;
}

/// 1 if a != b, and otherwise 0. The Plan has no comparisons, so this squares the sign of the difference. A difference
/// that wraps is still 0 only for equal values.
Term PlanWriter::differs(Term a, Term b) {
  const Term sign = apply(StepKind::max, apply(StepKind::min, subtract(a, b), Term::number(1)), Term::number(-1));
  return apply(StepKind::mul, sign, sign);
}

Term PlanWriter::apply(Op op, DType result, const std::vector<Term>& operands) {
  const Term a = operands[0], b = operands.back(), zero = Term::number(0), one = Term::number(1);
  switch (op) {
    case Op::neg: return subtract(zero, a);
    case Op::abs: return apply(StepKind::max, a, subtract(zero, a));
    case Op::add: return apply(StepKind::add, a, b);
    case Op::sub: return subtract(a, b);
    case Op::mul: return apply(StepKind::mul, a, b);
    case Op::floor_div: return apply(StepKind::div, a, b);
    case Op::mod: return apply(StepKind::mod, a, b);
    case Op::bit_and:
    case Op::min: return apply(StepKind::min, a, b);
    case Op::bit_or:
    case Op::max: return apply(StepKind::max, a, b);
    case Op::bit_not: return subtract(one, a);
    case Op::bit_xor:
    case Op::ne: return differs(a, b);
    case Op::eq: return subtract(one, differs(a, b));
    case Op::lt: return differs(apply(StepKind::min, a, b), b);
    case Op::le: return subtract(one, differs(apply(StepKind::min, a, b), a));
    case Op::select: return apply(StepKind::add, b, apply(StepKind::mul, a, subtract(operands[1], b)));
    default: return result == bool_ ? differs(a, zero) : a;  // A cast.
  }
}

Term PlanWriter::size(const Size& size) {
  if (size.is_constant()) return Term::number(size.constant());
  if (const auto symbol = size.as_symbol()) return symbols_.at(*symbol);
  if (const auto found = sizes_.find(size); found != sizes_.end()) return found->second;
  Term total = Term::number(size.constant());
  if (const Atom* atom = size.as_atom()) {
    // By Atom::Kind.
    constexpr StepKind kinds[] = {StepKind::set, StepKind::div, StepKind::mod, StepKind::min, StepKind::max};
    const Term a = this->size(atom->a);
    total = apply(kinds[static_cast<int>(atom->kind)], a, this->size(atom->b));
  } else {
    for (const Product& product : size.products()) {
      Term term = Term::number(product.coefficient);
      for (const AtomRef& atom : product.atoms) term = apply(StepKind::mul, term, this->size(Size(atom)));
      total = apply(StepKind::add, total, term);
    }
  }
  computed_.push_back(size);
  sizes_[size] = total;
  return total;
}

}  // namespace tfc::compiler
