#include "compiler/forms.h"

#include <algorithm>

#include "compiler/fusion/fuse.h"
#include "compiler/fusion/placement.h"
#include "compiler/ir/text.h"

namespace tfc::compiler {

Form::Form(Specialised final, const TargetInfo& target, bool deterministic, const Preferences& preferences,
           const ir::Values& overruled)
    : program(std::move(final)),
      context(program, target, place(program, target, overruled), deterministic),
      scheduler(context, preferences),
      block(fuse(context, scheduler)) {}

double Form::seconds() { return estimated_seconds(context.graph, block, scheduler); }

std::string Form::text() const {
  return to_string(context.graph, {.locations = false, .keeps_ids = true}) + '\n' + to_string(context, block);
}

std::unique_ptr<Form> with_best_placement(std::unique_ptr<Form> form, const Preferences& preferences) {
  // Each trial fuses the whole program again, and an estimate is itself off by about this share.
  constexpr size_t most_trials = 2;
  constexpr double least_share = 0.15;
  std::vector<Placement::CloseCall> calls = form->context.placement.close_calls;
  if (calls.empty()) return form;
  double seconds = form->seconds();
  std::erase_if(calls, [&](const Placement::CloseCall& call) { return call.seconds < least_share * seconds; });
  std::ranges::sort(calls, {}, [](const Placement::CloseCall& call) { return std::pair(-call.seconds, call.value); });

  ir::Values overruled;
  for (const Placement::CloseCall& call : ir::head(calls, std::min(calls.size(), most_trials))) {
    auto other = std::make_unique<Form>(form->program, form->context.target, form->context.deterministic, preferences,
                                        ir::joined(overruled, {call.value}));
    if (other->seconds() > (1 - least_share) * seconds) continue;
    overruled.push_back(call.value);
    form = std::move(other);
    seconds = form->seconds();
  }
  return form;
}

}  // namespace tfc::compiler
