#include "frontend/script/eval/join.h"

#include <algorithm>
#include <utility>

#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/nest.h"
#include "tfc/control_flow.h"

namespace tfc::script {
namespace {

constexpr const char* set_on_some_paths = "only some paths of traced control flow set it; set it before them";
constexpr const char* forms_differ = "the paths of traced control flow give it different kinds of value";

/// Makes deep copies of lists and dicts. A container that several values share is also shared among their copies.
class Copier {
 public:
  Value operator()(const Value& value) {
    const Mutable* container = value.as<Mutable>();
    if (!container) return value;
    if (const auto made = copies_.find(container); made != copies_.end()) return made->second;
    const ValueDepth depth;
    Values parts = container->parts().value_or(Values());
    for (Value& part : parts) part = (*this)(part);
    const Value copy = container->with_parts(std::move(parts));
    copies_[container] = copy;
    return copy;
  }

 private:
  const Unobserved unobserved_;
  std::map<const Mutable*, Value> copies_;
};

std::set<const Slot*> addresses(const NamedSlots& slots) {
  std::set<const Slot*> all;
  for (const NamedSlot& named : slots) all.insert(named.slot);
  return all;
}

/// Gives `original` the items of its copy, and returns it. While a traced branch or loop that began after `original` is
/// still open, that would change it on all paths, so the copy is returned instead.
Value written_back(const Value& copy, const Value& original) {
  Mutable* container = original.as<Mutable>();
  if (!container || TracedRegion::began_after(container->serial())) return copy;
  Sequence* list = original.as<Sequence>();
  if (list && list->is_tuple()) return copy;
  const Unobserved unobserved;
  note_write_back(original, copy);
  if (list) {
    list->change() = copy.items();
  } else {
    original.as<Dict>()->clear();
    for (const auto& [key, value] : copy.as<Dict>()->entries()) container->set_item(key, value);
  }
  return original;
}

}  // namespace

Snapshot::Snapshot(const NamedSlots& slots) {
  Values values;
  for (const NamedSlot& named : slots) {
    saved_.emplace_back(named.slot, *named.slot);
    values.push_back(named.slot->value.value_or(Value()));
  }
  merge_point_.arrive(values);
}

void Snapshot::restore() {
  Copier copy;
  Values copies;
  for (const auto& [slot, saved] : saved_) {
    *slot = saved;
    if (saved.value) slot->value = copy(*saved.value);
    copies.push_back(slot->value.value_or(Value()));
  }
  merge_point_.resume(copies);
}

Join::Join(const NamedSlots& slots, bool some_paths_leave)
    : merge_point_(addresses(slots)), some_paths_leave_(some_paths_leave) {
  for (const NamedSlot& named : slots) entries_.push_back({named});
}

void Join::hand_over(Entry& entry, const Value& value) {
  const Unobserved unobserved;
  Key form;
  Tensors leaves;
  flatten(value, carried_leaves, form, leaves);
  if (arrivals_ == 0) {
    entry.first = Copier()(value);
    entry.form = form.bytes();
    const std::string label = entry.is_always_read ? entry.name : fmt::format("'{}'", entry.name);
    for (size_t i = 0; i < leaves.size(); ++i) entry.leaves.push_back(detail::local(none, label, some_paths_leave_));
  }
  if (entry.form != form.bytes()) {
    entry.why_unset = forms_differ;
    return;
  }
  entry.varies |= !value.is(entry.first);
  for (size_t i = 0; i < leaves.size(); ++i) entry.leaves[i].assign(leaves[i]);
}

void Join::arrive() {
  for (Entry& entry : entries_) {
    if (!entry.why_unset.empty()) continue;
    if (entry.slot->value) {
      hand_over(entry, *entry.slot->value);
      if (entry.slot->carry_is_read) entry.carry_is_read = entry.slot->carry_is_read;
    } else {
      entry.why_unset = entry.slot->why_unset.empty() ? set_on_some_paths : entry.slot->why_unset;
    }
  }
  merge_point_.arrive(held());
  ++arrivals_;
}

Values Join::held() const {
  Values values;
  for (const Entry& entry : entries_)
    values.push_back(entry.why_unset.empty() ? entry.slot->value.value_or(Value()) : Value());
  return values;
}

void Join::resume() {
  set_outcomes();
  merge_point_.resume(held());
  for (const Entry& entry : entries_)
    if (std::optional<Value>& value = entry.slot->value) value = written_back(*value, entry.original);
}

void Join::set_outcomes() {
  for (const Entry& entry : entries_) {
    if (!entry.why_unset.empty()) {
      *entry.slot = {{}, entry.why_unset};
    } else if (!entry.varies && !entry.first.is_tensor()) {
      entry.slot->set(entry.first);
    } else {
      *entry.slot = outcome_of(entry);
    }
    if (entry.slot->value) entry.slot->carry_is_read = entry.carry_is_read;
  }
}

Slot Join::outcome_of(const Entry& entry) {
  Tensors leaves;
  try {
    for (const Variable& leaf : entry.leaves) leaves.push_back(leaf.value());
  } catch (const Error& clash) {
    // The paths disagree on a type. For a plain name that is an error only if it is read later, since it may be a
    // temporary. A result is always read, and a container that was changed in place may be read under another name.
    if (entry.is_always_read || !entry.original.is_none()) throw;
    return {{}, clash.message()};
  }
  if (!std::ranges::all_of(leaves, &Tensor::defined)) return {{}, set_on_some_paths};
  const Unobserved unobserved;
  return {unflatten(entry.first, leaves, carried_leaves)};
}

void CapturedNames::note_return(const Scope& scope) {
  for (const auto& [name, slot] : scope.slots()) {
    if (!slot.value) continue;
    const Value& first = first_.try_emplace(name, *slot.value).first->second;
    if (!first.is(*slot.value)) differing_.insert(name);
  }
}

void CapturedNames::settle(Scope& scope) const {
  for (const auto& [name, first] : first_) {
    Slot& slot = scope.declare(name);
    if (differing_.contains(name) || (slot.value && !slot.value->is(first)))
      slot = {{}, "it depends on which traced 'return' its function took"};
  }
}

LoopJoin::LoopJoin(const NamedSlots& slots) : Join(slots, /*some_paths_leave=*/false) {
  arrive();
  for (Entry& entry : entries_) {
    entry.varies = true;
    outer_reads_.push_back(std::exchange(entry.carry_is_read, std::make_shared<bool>(false)));
  }
}

void LoopJoin::start_round() {
  set_outcomes();
  merge_point_.start_round(held());
}

void LoopJoin::go_round() {
  arrive_from_body();
  merge_point_.goes_round();
}

void LoopJoin::arrive_from_body() {
  const Unobserved unobserved;
  for (Entry& entry : entries_) {
    if (!entry.why_unset.empty()) continue;
    const std::optional<Value>& value = entry.slot->value;
    if (!value) {
      entry.why_unset =
          entry.slot->why_unset.empty() ? "a round of a traced loop may leave it unset" : entry.slot->why_unset;
      continue;
    }
    hand_over(entry, *value);
    if (!entry.why_unset.empty())
      entry.why_unset = fmt::format("it is {} before a traced loop, which makes it {} of another form",
                                    summary(entry.first), summary(*value));
  }
  merge_point_.arrive(held());
}

void LoopJoin::finish() {
  merge_point_.settle_rounds();
  resume();
  for (size_t i = 0; i < entries_.size(); ++i) {
    Slot& slot = *entries_[i].slot;
    slot.carry_is_read = outer_reads_[i];
    if (!*entries_[i].carry_is_read) continue;
    if (!slot.value) fail("this traced loop cannot carry '{}': {}", entries_[i].name, slot.why_unset);
    if (slot.carry_is_read) *slot.carry_is_read = true;
  }
}

}  // namespace tfc::script
