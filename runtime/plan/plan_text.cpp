#include <algorithm>
#include <climits>

#include "runtime/plan/plan_steps.h"
#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::rt {
namespace {

/// Version 2 adds the steps of many ranks, so a Plan without them still has version 1.
constexpr int format_version = 2;

std::string term_text(Term term) {
  switch (term.kind) {
    case Term::Kind::number: break;
    case Term::Kind::reg: return 'r' + std::to_string(term.value);
    case Term::Kind::slot: return 's' + std::to_string(term.value);
    case Term::Kind::status: return "status";
    case Term::Kind::token: return "token";
  }
  return std::to_string(term.value);
}

std::string list_text(const std::vector<Term>& terms) {
  std::string text = "[";
  for (const Term& term : terms) text += (text.size() > 1 ? " " : "") + term_text(term);
  return text + ']';
}

void print_port(std::string& out, std::string_view role, const Port& port) {
  out += fmt::format("{} {} {}{}", role, term_text(port.place), name_of(port.dtype), list_text(port.shape));
  if (!port.strides.empty()) out += " strides " + list_text(port.strides);
  out += '\n';
}

void print_kernel(std::string& out, size_t index, const KernelInfo& kernel) {
  out += fmt::format("kernel {} {} parameters {}{} schedule {} region {} bytes {} flops {}\n", index,
                     quote(kernel.name), kernel.parameters, kernel.can_fail ? " can_fail" : "", quote(kernel.schedule),
                     quote(kernel.region), term_text(kernel.bytes), term_text(kernel.flops));
  for (const Location& line : kernel.lines) out += "  line " + location_text(line) + '\n';
  for (const std::string& note : kernel.notes) out += "  note " + quote(note) + '\n';
}

void print_steps(std::string& out, const std::vector<Step>& steps, size_t depth) {
  out += " {\n";
  for (const Step& step : steps) {
    out.append(2 * depth + 2, ' ');
    out += form_of(step.kind).name;
    for (const Term& term : step.terms) out += ' ' + term_text(term);
    if (step.kind == StepKind::branch || step.kind == StepKind::repeat) print_steps(out, step.body, depth + 1);
    if (!step.otherwise.empty()) {
      out += " else";
      print_steps(out, step.otherwise, depth + 1);
    }
    out += '\n';
  }
  out.append(2 * depth, ' ');
  out += '}';
}

class PlanReader {
 public:
  explicit PlanReader(std::string_view text) : in_(text, "plan") {}

  Plan plan() {
    in_.expect("tfc_plan");
    if (const int64_t version = in_.integer(); version < 1 || version > format_version)
      in_.refuse(fmt::format("its format is version {}, and this tfc reads up to version {}", version, format_version));
    Plan plan;
    in_.expect("registers");
    plan.registers = in_.count(most_plan_places);
    in_.expect("slots");
    plan.slots = in_.count(most_plan_places);
    while (in_.accept("input")) plan.inputs.push_back(port());
    while (in_.accept("output")) plan.outputs.push_back(port());
    while (entry("check", plan.checks.size())) plan.checks.push_back({in_.quoted(), in_.location()});
    while (entry("kernel", plan.kernels.size())) plan.kernels.push_back(kernel());
    in_.expect("steps");
    plan.steps = steps(0);
    in_.expect_end();
    return plan;
  }

 private:
  bool entry(std::string_view keyword, size_t index) {
    if (!in_.accept(keyword)) return false;
    if (in_.count(INT_MAX) != index) in_.refuse(fmt::format("expected {} {}", keyword, index));
    return true;
  }

  std::optional<Term> next_term() {
    if (in_.at_integer()) return Term::number(in_.integer());
    if (in_.at_numbered('r')) return Term::reg(in_.numbered(most_plan_places));
    if (in_.at_numbered('s')) return Term::slot(in_.numbered(most_plan_places));
    if (in_.accept("status")) return Term{Term::Kind::status};
    if (in_.accept("token")) return Term{Term::Kind::token};
    return std::nullopt;
  }

  Term term() {
    const std::optional<Term> next = next_term();
    if (!next) in_.refuse("expected a number, register or slot");
    return *next;
  }

  std::vector<Term> terms() {
    std::vector<Term> all;
    while (const std::optional<Term> next = next_term()) all.push_back(*next);
    return all;
  }

  std::vector<Term> list() {
    in_.expect('[');
    std::vector<Term> all = terms();
    in_.expect(']');
    return all;
  }

  Port port() {
    Port port;
    port.place = term();
    port.dtype = in_.dtype();
    port.shape = list();
    if (in_.accept("strides")) port.strides = list();
    return port;
  }

  KernelInfo kernel() {
    KernelInfo kernel{in_.quoted()};
    in_.expect("parameters");
    kernel.parameters = in_.count(INT_MAX);
    kernel.can_fail = in_.accept("can_fail");
    in_.expect("schedule");
    kernel.schedule = in_.quoted();
    in_.expect("region");
    kernel.region = in_.quoted();
    in_.expect("bytes");
    kernel.bytes = term();
    in_.expect("flops");
    kernel.flops = term();
    while (in_.accept("line")) kernel.lines.push_back(in_.location());
    while (in_.accept("note")) kernel.notes.push_back(in_.quoted());
    return kernel;
  }

  std::vector<Step> steps(int depth) {
    if (depth > most_plan_nesting) in_.refuse(fmt::format("steps nest more than {} deep", most_plan_nesting));
    std::vector<Step> all;
    in_.expect('{');
    while (!in_.accept('}')) {
      const StepForm* form = std::ranges::find(step_forms, in_.word(), &StepForm::name);
      if (form == std::end(step_forms)) in_.refuse("expected a step");
      Step& step = all.emplace_back(Step{static_cast<StepKind>(form - step_forms), terms()});
      if (in_.peek() == '{') step.body = steps(depth + 1);
      if (in_.accept("else")) step.otherwise = steps(depth + 1);
    }
    return all;
  }

  TextReader in_;
};

}  // namespace

std::string to_string(const Plan& plan) {
  std::string out =
      fmt::format("tfc_plan {}\nregisters {}\nslots {}\n", communicates(plan) ? 2 : 1, plan.registers, plan.slots);
  for (const Port& port : plan.inputs) print_port(out, "input", port);
  for (const Port& port : plan.outputs) print_port(out, "output", port);
  for (size_t i = 0; i < plan.checks.size(); ++i) {
    const Check& check = plan.checks[i];
    out += fmt::format("check {} {}{}\n", i, quote(check.message), check.where ? ' ' + location_text(check.where) : "");
  }
  for (size_t i = 0; i < plan.kernels.size(); ++i) print_kernel(out, i, plan.kernels[i]);
  out += "steps";
  print_steps(out, plan.steps, 0);
  return out + '\n';
}

Plan parse_plan(std::string_view text) {
  Plan plan = PlanReader(text).plan();
  verify(plan);
  return plan;
}

}  // namespace tfc::rt
