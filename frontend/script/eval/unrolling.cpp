#include "frontend/script/eval/unrolling.h"

#include <algorithm>

#include "frontend/script/values/containers.h"
#include "tfc/control_flow.h"
#include "tfc/warning.h"

namespace tfc::script {
namespace {

constexpr int64_t fewest_warned_rounds = 100;
constexpr int64_t most_unwarned_ops = 5000;

}  // namespace

bool Unrolling::is_long_range(const Value& source) {
  const Range* range = source.as<Range>();
  return range && is_tracing() && range->positions().count >= fewest_warned_rounds;
}

Unrolling::Unrolling(Slot& counter, NamedSlots assigned)
    : counter_(counter), assigned_(std::move(assigned)), ops_before_(detail::traced_op_count()) {}

void Unrolling::watch_round(FunctionRef<void()> round) {
  counter_.carry_is_read = counter_is_read_;
  const Serial start = next_serial();
  // A round that changes a list from before it, as `results.append(x)` does, needs the unrolling.
  if (oldest_changed_in(round) < start) rounds_differ_ = true;
  ++rounds_;
  if (rounds_ == 1) first_form_ = carried_form();
  if (rounds_ == 2 && carried_form() != first_form_) rounds_differ_ = true;
}

void Unrolling::warn_if_needless() const {
  const int64_t ops = detail::traced_op_count() - ops_before_;
  if (rounds_ < fewest_warned_rounds || ops <= most_unwarned_ops || *counter_is_read_ || rounds_differ_) return;
  warn(
      fmt::format("this `range` is unrolled into {} ops, which are slow to compile; write `loop({})` to keep it a loop",
                  ops, rounds_));
}

std::string Unrolling::carried_form() const {
  std::string form;
  for (const NamedSlot& named : assigned_) {
    const std::optional<Value>& value = named.slot->value;
    if (named.slot != &counter_ && value) form += summary(*value) + '\n';
  }
  return form;
}

}  // namespace tfc::script
