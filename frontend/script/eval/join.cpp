#include "frontend/script/eval/join.h"

#include <utility>

#include "frontend/script/bounds.h"
#include "frontend/script/dict.h"
#include "frontend/script/nest.h"
#include "tfc/control_flow.h"

namespace tfc::script {
namespace {

constexpr const char* set_on_some_paths = "only some paths of traced control flow set it; set it before them";
constexpr const char* forms_differ = "the paths of traced control flow give it different kinds of value";

Value copy_containers(const Value& value) {
  const Mutable* container = value.as<Mutable>();
  if (!container) return value;
  const ValueDepth depth;
  Values parts = container->parts().value_or(Values());
  for (Value& part : parts) part = copy_containers(part);
  return container->with_parts(std::move(parts));
}

/// `original` with the items of its copy, unless traced control flow that began after it is still open.
Value written_back(const Value& copy, const Value& original) {
  Mutable* container = original.as<Mutable>();
  if (!container || TracedRegion::began_after(container->serial())) return copy;
  if (const Dict* dict = copy.as<Dict>()) {
    original.as<Dict>()->clear();
    for (const auto& [key, value] : dict->entries()) container->set_item(key, value);
  } else if (Sequence* list = original.as<Sequence>(); !list->is_tuple()) {
    list->change() = copy.items();
  } else {
    return copy;
  }
  return original;
}

}  // namespace

Snapshot::Snapshot(const NamedSlots& slots) {
  for (const NamedSlot& named : slots) saved_.emplace_back(named.slot, *named.slot);
}

void Snapshot::restore() const {
  for (const auto& [slot, saved] : saved_) {
    *slot = saved;
    if (saved.value) slot->value = copy_containers(*saved.value);
  }
}

Join::Join(const NamedSlots& slots, bool some_paths_leave) : some_paths_leave_(some_paths_leave) {
  for (const NamedSlot& named : slots) entries_.push_back({named});
}

void Join::hand_over(Entry& entry, const Value& value) {
  Key form;
  Tensors leaves;
  flatten(value, carried_leaves, form, leaves);
  if (arrivals_ == 0) {
    entry.first = copy_containers(value);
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
  ++arrivals_;
}

void Join::resume() const {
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
    // A name may be mere scratch, which nothing reads again. A container that is changed in place has other names too.
    if (entry.is_always_read || !entry.original.is_none()) throw;
    return {{}, clash.message()};
  }
  return {written_back(unflatten(entry.first, leaves, carried_leaves), entry.original)};
}

LoopJoin::LoopJoin(const NamedSlots& slots) : Join(slots, false) {
  arrive();
  for (Entry& entry : entries_) {
    entry.varies = true;
    outer_reads_.push_back(std::exchange(entry.carry_is_read, std::make_shared<bool>(false)));
  }
}

void LoopJoin::arrive_again() {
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
}

void LoopJoin::finish() const {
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
