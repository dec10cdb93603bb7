#include <algorithm>

#include "runtime/distributed/collective_step.h"
#include "runtime/memory/array.h"
#include "runtime/plan/plan_steps.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

bool is_index(Term term, Term::Kind kind, size_t count) {
  return term.kind == kind && static_cast<uint64_t>(term.value) < count;
}

/// `letter` is one of StepForm's.
bool fits(const Plan& plan, Term term, char letter) {
  using enum Term::Kind;
  switch (letter) {
    case 'r': return is_index(term, reg, plan.registers);
    case 's': return is_index(term, slot, plan.slots);
    case 'd': return is_index(term, number, std::size(all_dtypes));
    case 'c': return is_index(term, number, plan.checks.size());
    case 'k': return is_index(term, number, plan.kernels.size());
    case 'v': return term.kind == number || fits(plan, term, 'r');
    case 't': return fits(plan, term, 'v') || fits(plan, term, 's');
    case 'a': return fits(plan, term, 't') || term.kind == status || term.kind == token;
    default: return false;
  }
}

void verify_port(const Plan& plan, const Port& port, std::string_view role, size_t index) {
  const auto is_value = [&](Term term) { return fits(plan, term, 'v'); };
  const bool is_tensor = port.place.kind == Term::Kind::slot;
  if (!fits(plan, port.place, 't') || !std::ranges::all_of(port.shape, is_value) ||
      !std::ranges::all_of(port.strides, is_value))
    fail("invalid plan: {} {} has a term out of range", role, index);
  if (port.shape.size() > (is_tensor ? most_axes : 0) ||
      (!port.strides.empty() && port.strides.size() != port.shape.size()))
    fail("invalid plan: {} {} has {} sizes and {} strides", role, index, port.shape.size(), port.strides.size());
}

void verify_tensor_map(const Plan& plan, const Step& step) {
  const size_t for_axes = step.terms.size() - terms_before_axes;
  if (for_axes % 2 != 0 || for_axes / 2 > TensorMap::most_axes ||
      step.terms[0].value + TensorMap::words > plan.registers)
    fail("invalid plan: 'tensor_map' needs 16 registers, and two terms for each of at most five axes");
}

void verify_steps(const Plan& plan, const std::vector<Step>& steps, int depth) {
  if (depth > most_plan_nesting) fail("invalid plan: steps nest more than {} deep", most_plan_nesting);
  for (const Step& step : steps) {
    const StepForm& form = form_of(step.kind);
    if (step.terms.size() < form.terms.size())
      fail("invalid plan: '{}' needs {} terms, but has {}", form.name, form.terms.size(), step.terms.size());
    for (size_t i = 0; i < step.terms.size(); ++i)
      if (!fits(plan, step.terms[i], i < form.terms.size() ? form.terms[i] : form.more))
        fail("invalid plan: term {} of '{}' is of the wrong kind or out of range", i, form.name);

    if (step.kind == StepKind::launch) {
      const int wanted = plan.kernels[step.terms[0].value].parameters;
      const size_t given = step.terms.size() - form.terms.size();
      if (given != wanted)
        fail("invalid plan: kernel {} takes {} arguments, but is given {}", step.terms[0].value, wanted, given);
    }
    if (step.kind == StepKind::read && is_float(static_cast<DType>(step.terms[2].value)))
      fail("invalid plan: 'read' takes an integer or bool");
    if (step.kind == StepKind::tensor_map) verify_tensor_map(plan, step);
    if (step.kind == StepKind::collective) CollectiveStep::from_terms(step.terms);  // Fails on malformed terms.
    const bool lacks_agree = step.kind == StepKind::collective && !communicates(plan);
    const bool is_nested_agree = step.kind == StepKind::agree && depth > 0;
    if (lacks_agree || is_nested_agree)
      fail("invalid plan: with a 'collective' it needs an 'agree', outside all branches and loops");
    const bool is_branch = step.kind == StepKind::branch;
    const bool may_have_body = is_branch || step.kind == StepKind::repeat;
    if ((!is_branch && !step.otherwise.empty()) || (!may_have_body && !step.body.empty()))
      fail("invalid plan: '{}' cannot hold those steps", form.name);
    if (!step.body.empty()) verify_steps(plan, step.body, depth + 1);
    if (!step.otherwise.empty()) verify_steps(plan, step.otherwise, depth + 1);
  }
}

}  // namespace

void verify(const Plan& plan) {
  if (std::min(plan.registers, plan.slots) < 0 || std::max(plan.registers, plan.slots) > most_plan_places)
    fail("invalid plan: it has {} registers and {} slots, and the limit is {}", plan.registers, plan.slots,
         most_plan_places);
  for (size_t i = 0; i < plan.inputs.size(); ++i) verify_port(plan, plan.inputs[i], "input", i);
  for (size_t i = 0; i < plan.outputs.size(); ++i) verify_port(plan, plan.outputs[i], "output", i);
  for (const KernelInfo& kernel : plan.kernels)
    if (!fits(plan, kernel.bytes, 'v') || !fits(plan, kernel.flops, 'v'))
      fail("invalid plan: the cost of kernel '{}' is out of range", kernel.name);
  verify_steps(plan, plan.steps, 0);
}

}  // namespace tfc::rt
