#include "runtime/distributed/collective_step.h"

#include <algorithm>
#include <climits>

#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

class TermCursor {
 public:
  explicit TermCursor(std::span<const Term> terms) : rest_(terms) {}

  bool is_done() const { return rest_.empty(); }

  Term slot() { return next(true); }
  Term value() { return next(false); }

  template <class T>
  T number(int64_t least, T most) {
    const Term term = value();
    require(term.kind == Term::Kind::number && term.value >= least && term.value <= static_cast<int64_t>(most));
    return static_cast<T>(term.value);
  }

  static void require(bool holds) {
    if (!holds) fail("invalid plan: 'collective' lacks a term, or has one of the wrong kind or out of range");
  }

 private:
  Term next(bool is_slot) {
    require(!rest_.empty() && (rest_[0].kind == Term::Kind::slot) == is_slot);
    const Term first = rest_[0];
    rest_ = rest_.subspan(1);
    return first;
  }

  std::span<const Term> rest_;
};

}  // namespace

CollectiveStep CollectiveStep::from_terms(std::span<const Term> terms) {
  TermCursor in(terms);
  CollectiveStep step{in.number(0, INT64_MAX),
                      {in.number(0, CollectiveKind::shift), in.number(0, Reduction::max), in.number(-INT_MAX, INT_MAX),
                       in.number(2, INT_MAX), in.number(INT64_MIN, INT64_MAX)}};
  const CollectiveForm& form = step.form;
  TermCursor::require(form.kind >= CollectiveKind::rotate || (form.peer >= 0 && form.peer < form.ranks));
  while (!in.is_done()) {
    Tensor& tensor = step.tensors.emplace_back(Tensor{in.slot(), in.slot(), in.number(0, f64), {}});
    tensor.block.resize(in.number(0, most_axes));
    for (Term& size : tensor.block) size = in.value();
  }
  return step;
}

std::vector<Term> CollectiveStep::terms() const {
  std::vector<Term> all;
  const auto add = [&](auto number) { all.push_back(Term::number(static_cast<int64_t>(number))); };
  add(check);
  add(form.kind);
  add(form.reduction);
  for (const int64_t number : {form.peer, form.ranks, form.tag}) add(number);
  for (const auto& [operand, result, dtype, block] : tensors) {
    all.insert(all.end(), {operand, result});
    add(dtype);
    add(block.size());
    all.insert(all.end(), block.begin(), block.end());
  }
  return all;
}

bool communicates(const Plan& plan) { return std::ranges::count(plan.steps, StepKind::agree, &Step::kind) > 0; }

}  // namespace tfc::rt
