#include "frontend/export/plan_summary.h"

#include <algorithm>
#include <utility>

#include "frontend/report/report_text.h"
#include "runtime/distributed/collective_step.h"
#include "runtime/memory/array.h"
#include "runtime/plan/plan_steps.h"
#include "runtime/support/fail.h"

namespace tfc::detail {
namespace {

using rt::Step;
using rt::StepKind;
using rt::Term;
using Known = std::optional<int64_t>;

/// The real network is unknown, so estimates assume one InfiniBand port of 400 Gb/s for each hop of a ring.
constexpr double link_bytes_per_second = 50e9, link_latency_seconds = 5e-6;

/// The steps that one estimate covers besides the kernel that it stands under.
std::string also_covered_by(const compiler::Choice& choice) {
  if (!choice.chosen.config.family->emit) return " with cuBLASLt";
  if (choice.kernels == 1) return "";
  if (choice.kernels == 2) return " with the next kernel";
  return fmt::format(" with the next {} kernels", choice.kernels - 1);
}

/// Follows a Plan's arithmetic without its data. A loop's body is walked once, as its first round.
class Walk {
 public:
  Walk(const compiler::Compiled& compiled, const std::vector<ExampleInput>& inputs)
      : plan_(compiled.plan), choices_(compiled.choices), registers_(plan_.registers, 0) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const rt::Port& port = plan_.inputs[i];
      const std::vector<int64_t> strides = rt::contiguous_strides(inputs[i].shape);
      assign(port.place, inputs[i].number);
      for (size_t axis = 0; axis < port.shape.size(); ++axis) assign(port.shape[axis], inputs[i].shape[axis]);
      for (size_t axis = 0; axis < port.strides.size(); ++axis) assign(port.strides[axis], strides[axis]);
    }
    walk(plan_.steps);
  }

  std::string text() const {
    return fmt::format("{}{} launch{}, {} and {}{}\n", text_, launches_, launches_ == 1 ? "" : "es",
                       quantity_text(bytes_, "B"), quantity_text(flops_, "FLOP"),
                       is_exact_ ? "" : ", with each loop and branch counted once, and nothing for unknown sizes");
  }

 private:
  Known value(Term term) const { return term.kind == Term::Kind::reg ? registers_[term.value] : term.value; }
  void assign(Term term, Known known) {
    if (term.kind == Term::Kind::reg) registers_[term.value] = known;
  }
  void say(const std::string& line) { text_ += std::string(2 * depth_, ' ') + line + '\n'; }

  void walk(const std::vector<Step>& steps) {
    for (const Step& step : steps) walk(step);
  }

  void walk(const Step& step) {
    const std::vector<Term>& t = step.terms;
    if (step.kind >= StepKind::add && step.kind <= StepKind::max) {
      const Known a = value(t[1]), b = value(t[2]);
      return assign(t[0], a && b ? Known(rt::arithmetic(step.kind, *a, *b)) : std::nullopt);
    }
    switch (step.kind) {
      case StepKind::set: return assign(t[0], value(t[1]));
      case StepKind::own: return say(fmt::format("copies {}, unless that buffer is free to write", amount(t[1], "B")));
      case StepKind::read: assign(t[0], std::nullopt); [[fallthrough]];
      case StepKind::wait: return say("waits for the device");
      case StepKind::launch: return launch(t[0].value, t[1]);
      case StepKind::collective: return collective(rt::CollectiveStep::from_terms(t));
      case StepKind::agree: return say("the ranks learn whether any has failed");
      case StepKind::multiply:
        assign(t[0], 0);
        return say("cuBLASLt, where it is installed, does the next product in place of its generated code");
      case StepKind::recall:
        assign(t[0], 0);
        return say("only the first call runs the next kernel, and keeps its result");
      case StepKind::branch:
        if (const Known condition = value(t[0])) return walk(*condition != 0 ? step.body : step.otherwise);
        nested("if a condition on the data holds", step.body);
        return nested("if that condition fails", step.otherwise);
      case StepKind::repeat:
        if (value(t[0]) != 0) nested("in a loop", step.body);
        return;
      default: return;
    }
  }

  /// Walks a body that may run any number of times, under a heading that is left out if the body says nothing. The
  /// registers that it changes are unknown afterwards.
  void nested(const std::string& heading, const std::vector<Step>& steps) {
    const std::vector<Known> before = registers_;
    const size_t start = text_.size();
    say(heading + ":");
    const size_t headed = text_.size();
    ++depth_;
    walk(steps);
    --depth_;
    if (text_.size() == headed) text_.resize(start);
    is_exact_ &= text_.size() == start;
    for (size_t i = 0; i < before.size(); ++i)
      if (registers_[i] != before[i]) registers_[i].reset();
  }

  std::string amount(Term term, std::string_view unit) const {
    const Known known = value(term);
    return known ? quantity_text(static_cast<double>(*known), unit) : fmt::format("? {}", unit);
  }

  void say_choice(size_t index) {
    const compiler::Choice* choice = choices_[index].get();
    if (!choice || choice->chosen.usage.empty()) return;
    // The launches of one cluster have one estimate, and equal clusters share their Choice.
    size_t first = index;
    while (first > 0 && choices_[first - 1].get() == choice) --first;
    if ((index - first) % choice->kernels != 0) return;
    const std::string others = also_covered_by(*choice);
    const compiler::Estimate& estimate = choice->chosen.estimate;
    say("  config    " + to_string(choice->chosen.config));
    say(fmt::format("  estimate  {:.1f} us{}, limited by {}; processors in use: {:.0f}%", estimate.seconds * 1e6,
                    others, estimate.limit, 100 * estimate.occupancy));
  }

  void collective(const rt::CollectiveStep& step) {
    const rt::CollectiveForm& form = step.form;
    say(fmt::format("{} among {} ranks, of {} tensor{}", name_of(form.kind), form.ranks, step.tensors.size(),
                    step.tensors.size() == 1 ? "" : "s"));
    if (const Location where = plan_.checks[step.check].where) say("  lines     " + lines_text({where}));
    double block_bytes = 0;
    for (const rt::CollectiveStep::Tensor& tensor : step.tensors) {
      double bytes = size_of(tensor.dtype);
      for (const Term size : tensor.block) {
        if (!value(size)) return say("  data      ? B");
        bytes *= static_cast<double>(value(size).value_or(0));
      }
      block_bytes += bytes;
    }
    const double sent = block_bytes * form.traffic();
    say(fmt::format("  data      {}; each rank sends {}", quantity_text(block_bytes * form.blocks(), "B"),
                    quantity_text(sent, "B")));
    say(fmt::format("  estimate  {:.1f} us, if a link carries {}",
                    1e6 * (form.hops() * link_latency_seconds + sent / link_bytes_per_second),
                    quantity_text(link_bytes_per_second, "B/s")));
  }

  void launch(size_t index, Term groups) {
    const rt::KernelInfo& kernel = plan_.kernels[index];
    if (value(groups).value_or(1) <= 0) return;
    say(fmt::format("kernel {}: {}", ++launches_, kernel.name));
    if (!kernel.lines.empty()) say("  lines     " + lines_text(kernel.lines));
    if (!kernel.region.empty()) say("  region    " + kernel.region);
    say(fmt::format("  schedule  {}; groups: {}", kernel.schedule,
                    value(groups) ? std::to_string(*value(groups)) : "?"));
    say_choice(index);
    say(fmt::format("  work      {}, {}", amount(kernel.bytes, "B"), amount(kernel.flops, "FLOP")));
    for (const std::string& note : kernel.notes) say("  unfused   " + note);
    bytes_ += static_cast<double>(value(kernel.bytes).value_or(0));
    flops_ += static_cast<double>(value(kernel.flops).value_or(0));
    is_exact_ &= value(kernel.bytes) && value(kernel.flops);
  }

  const rt::Plan& plan_;
  const std::vector<std::shared_ptr<const compiler::Choice>>& choices_;
  std::vector<Known> registers_;
  std::string text_;
  size_t depth_ = 0;
  int launches_ = 0;
  double bytes_ = 0, flops_ = 0;
  bool is_exact_ = true;
};

}  // namespace

std::string summarise(const compiler::Compiled& compiled, const std::vector<ExampleInput>& inputs) {
  return Walk(compiled, inputs).text();
}

}  // namespace tfc::detail
