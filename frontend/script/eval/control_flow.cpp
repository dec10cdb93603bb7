// Branches, loops and jumps. Each either happens on the host or is traced, and the two mix freely: a loop that the host
// unrolls may hold a traced `break`, and a traced loop a `return`.

#include "tfc/control_flow.h"

#include <algorithm>

#include "frontend/script/eval/evaluator.h"
#include "frontend/script/eval/unrolling.h"
#include "frontend/script/values/containers.h"
#include "tfc/elementwise.h"

namespace tfc::script {

using To = syntax::Jump::To;

Tensor condition_of(const Value& value) {
  const Tensor x = value.tensor();
  if (x.rank() > 0) fail("a condition is a scalar, but got {}; use any, all or where", describe(x));
  return x.dtype() == bool_ ? x : x != 0;
}

/// The local slots that statements with these effects may change, by assigning them or their items.
NamedSlots Evaluator::slots_of(const Effects& effects) {
  NamedSlots slots;
  for (const Symbol name : effects.bound)
    if (!declared_scope(name)) slots.push_back({name, &scope_->declare(name)});
  for (const Symbol name : effects.indexed)
    if (Slot* slot = scope_->find(name); slot && !effects.bound.contains(name))
      slots.push_back({name, slot, slot->value.value_or(Value())});
  // By spelling, since the order of addresses would make the IR, and so its cache key, differ from run to run.
  std::ranges::sort(slots, {}, [](const NamedSlot& slot) { return std::string_view(slot.name); });
  return slots;
}

Value Evaluator::run_function() {
  const auto slots = [&] { return NamedSlots{{.name = "the result", .slot = &result_, .is_always_read = true}}; };
  const CallSite site(function_->where, CallSite::Override());
  const StalenessScope staleness;
  with_exit(To::caller, function_->returns_early, slots, [&] {
    const Flow flow = run(function_->body);
    if (flow == Flow::onward) result_.set({});
    return flow;
  });
  if (!result_.value)
    throw Error(fmt::format("under traced conditions, every path of {} must return the same kind of value",
                            function_->signature.name),
                function_->where);
  staleness.check_leaving(*result_.value);
  return std::move(*result_.value);
}

Evaluator::Flow Evaluator::with_exit(To to, bool is_used, FunctionRef<NamedSlots()> slots, FunctionRef<Flow()> body) {
  Construct exit{to};
  const Opened opened(*this, exit);
  const auto run_to_end = [&] {
    const Flow flow = body();
    return flow == Flow::unwinding && destination_ == &exit ? Flow::onward : flow;
  };
  if (!is_used || !is_tracing()) return run_to_end();

  // A traced jump may come, so the body runs in a block of the IR, which such a jump can leave.
  Join join(slots(), /*some_paths_leave=*/true);
  CapturedNames captured;
  const long without_closures = scope_.use_count();
  Flow flow = Flow::onward;
  detail::block([&](FunctionRef<void()> skip_rest) {
    const auto leave = [&] {
      const bool has_closures = scope_.use_count() > without_closures;
      if (to == To::caller && has_closures) captured.note_return(*scope_);
      join.arrive();
      skip_rest();
      exit.is_conditional = true;  // The rest of the body runs only on the paths that did not jump.
    };
    exit.leave = leave;
    flow = run_to_end();
    if (join.was_reached() && flow == Flow::onward) join.arrive();
  });
  if (!join.was_reached()) return flow;
  captured.settle(*scope_);
  join.resume();
  return Flow::onward;
}

Evaluator::Flow Evaluator::run(const syntax::Jump& jump) {
  if (jump.to == To::caller) result_.set(evaluate_or_none(jump.value));
  // The jump must be traced if anything between here and its target runs only on some paths.
  bool is_traced = false;
  auto target = open_.rbegin();
  for (; (*target)->target_of != jump.to; ++target) {
    if ((*target)->is_kernel) fail("a jump cannot leave a kernel; put what follows under an 'if'");
    is_traced |= (*target)->is_conditional;
  }
  if (const auto& leave = (*target)->leave; leave && is_traced) {
    (*leave)();
    return Flow::path_ended;
  }
  destination_ = *target;
  return Flow::unwinding;
}

Evaluator::Flow Evaluator::run(const syntax::Branch& branch) {
  const Value condition = evaluate(*branch.condition);
  const CallSite site(branch.condition->where, CallSite::Override());
  if (!condition.is_traced()) return run(condition.truth() ? branch.then : branch.otherwise);

  const Effects& effects = branch.effects;
  const NamedSlots slots = slots_of(effects);
  Snapshot before(slots);
  Join after(slots, effects.breaks || effects.continues || effects.returns);
  Construct construct{.is_conditional = true};
  const Opened opened(*this, construct);
  const auto trace = [&](const Block& arm) {
    const TracedRegion region;
    before.restore();
    if (run(arm) == Flow::onward) after.arrive();
  };
  if_(condition_of(condition), [&] { trace(branch.then); }, [&] { trace(branch.otherwise); });
  if (!after.was_reached()) return Flow::path_ended;
  after.resume();
  return Flow::onward;
}

Evaluator::Flow Evaluator::run_round(const Block& body) {
  return with_exit(
      To::round_end, body.effects.continues, [&] { return slots_of(body.effects); }, [&] { return run(body); });
}

/// Traces the body of a loop that stays a loop in the IR.
void Evaluator::traced_round(LoopJoin& top, FunctionRef<Flow()> body) {
  const auto leave = [&] {
    top.arrive_from_body();
    break_();
  };
  Construct exit{.target_of = To::loop_end, .leave = leave};
  Construct round{.is_conditional = true};
  const Opened opened_exit(*this, exit);
  const Opened opened_round(*this, round);
  const TracedRegion region;
  top.start_round();
  if (body() == Flow::onward) top.go_round();
}

Evaluator::Flow Evaluator::run(const syntax::For& loop) {
  const Value source = evaluate(*loop.source);
  const CallSite site(loop.source->where, CallSite::Override());
  const auto slots = [&] { return slots_of(loop.body.effects); };
  std::optional<Unrolling> unrolling;
  const auto round = [&](const Value& item) {
    assign(*loop.target, item);
    if (!unrolling) return run_round(loop.body);
    Flow flow = Flow::onward;
    unrolling->watch_round([&] { flow = run_round(loop.body); });
    return flow;
  };

  if (const Range* range = source.as<Range>(); range && range->is_traced()) {
    // What the counter's name held before is not carried.
    if (const auto* name = loop.target->as<syntax::Name>()) slot_to_assign(name->symbol) = {};
    LoopJoin top(slots());
    for_(range->start.tensor(), range->stop.tensor(), range->step.tensor(),
         [&](const Tensor& i) { traced_round(top, [&] { return round(i); }); });
    top.finish();
    return Flow::onward;
  }
  if (const auto* name = loop.target->as<syntax::Name>(); name && Unrolling::is_long_range(source))
    unrolling.emplace(slot_to_assign(name->symbol), slots());
  return with_exit(To::loop_end, loop.body.effects.breaks, slots, [&] {
    Flow flow = Flow::onward;
    source.each([&](const Value& item) {
      flow = round(item);
      return flow == Flow::onward;
    });
    if (unrolling) unrolling->warn_if_needless();
    return flow;
  });
}

Evaluator::Flow Evaluator::run(const syntax::While& loop) {
  const auto slots = [&] { return slots_of(loop.body.effects); };
  return with_exit(To::loop_end, loop.body.effects.breaks, slots, [&] {
    const auto conditionals = [&] { return std::ranges::count_if(open_, &Construct::is_conditional); };
    const auto at_start = conditionals();
    while (true) {
      const Value condition = evaluate(*loop.condition);
      const CallSite site(loop.condition->where, CallSite::Override());
      if (!condition.is_traced() && !condition.truth()) return Flow::onward;
      // Once a round may have left by a traced jump, the host cannot tell how many follow.
      if (condition.is_traced() || conditionals() > at_start) return traced_while(loop, condition);
      if (const Flow flow = run_round(loop.body); flow != Flow::onward) return flow;
    }
  });
}

/// The condition is carried from the end of each round, so that it is evaluated no more often than Python would.
Evaluator::Flow Evaluator::traced_while(const syntax::While& loop, const Value& first_condition) {
  const auto test = [](const Value& value) { return value.is_traced() ? condition_of(value) : Tensor(value.truth()); };
  const Variable goes_on = detail::local(test(first_condition), "the condition");
  LoopJoin top(slots_of(loop.body.effects));
  while_([&] { return goes_on.value(); },
         [&] {
           traced_round(top, [&] {
             const Flow flow = run_round(loop.body);
             if (flow == Flow::onward) goes_on.assign(test(evaluate(*loop.condition)));
             return flow;
           });
         });
  top.finish();
  // Only a `return` leaves `while True` without a `break`.
  const bool is_endless = loop.condition->as<syntax::Constant>() && !loop.body.effects.breaks;
  return is_endless ? Flow::path_ended : Flow::onward;
}

}  // namespace tfc::script
