#include "runtime/plan/plan_shapes.h"

#include "runtime/plan/plan_steps.h"

namespace tfc::rt {
namespace {

/// The registers that follow from the arguments' sizes and numbers alone.
class KnownRegisters {
 public:
  using Known = std::optional<int64_t>;

  KnownRegisters(const Plan& plan, std::span<const Argument> arguments) : registers_(plan.registers) {
    for (size_t i = 0; i < plan.inputs.size(); ++i) {
      const Port& port = plan.inputs[i];
      assign(port.place, static_cast<int64_t>(arguments[i].number));
      for (size_t axis = 0; axis < port.shape.size(); ++axis) assign(port.shape[axis], arguments[i].array->shape[axis]);
    }
    follow(plan.steps, true);
  }

  Known operator[](Term term) const { return term.kind == Term::Kind::reg ? registers_[term.value] : term.value; }

 private:
  void assign(Term term, Known number) {
    if (term.kind == Term::Kind::reg) registers_[term.value] = number;
  }

  void follow(const std::vector<Step>& steps, bool runs_once) {
    for (const Step& step : steps) {
      if (step.kind == StepKind::read || step.kind == StepKind::multiply) assign(step.terms[0], {});
      if (is_arithmetic(step.kind)) {
        const Known a = (*this)[step.terms[1]], b = (*this)[step.terms.back()];
        if (runs_once && a && b) {
          assign(step.terms[0], step.kind == StepKind::set ? *a : arithmetic(step.kind, *a, *b));
        } else {
          assign(step.terms[0], {});
        }
      }
      follow(step.body, false);
      follow(step.otherwise, false);
    }
  }

  std::vector<Known> registers_;
};

}  // namespace

std::optional<std::vector<int64_t>> foreseen_shape(const Plan& plan, int output, std::span<const Argument> arguments) {
  std::vector<int64_t> shape;
  if (plan.outputs[output].shape.empty()) return shape;
  const KnownRegisters registers(plan, arguments);
  for (const Term term : plan.outputs[output].shape) {
    const std::optional<int64_t> size = registers[term];
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace tfc::rt
