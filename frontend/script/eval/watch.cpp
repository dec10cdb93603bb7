#include "frontend/script/eval/watch.h"

#include <algorithm>

#include "frontend/script/values/containers.h"
#include "runtime/support/scoped_change.h"

namespace tfc::script {
namespace {

thread_local Watch* recording = nullptr;

bool is_plain(const Value& value) { return !value.object() || value.is_text(); }

}  // namespace

bool Watch::Name::matches(const Slot& slot) const {
  if (!slot.value || !is_set) return !slot.value && !is_set;
  return is_plain(*slot.value) ? serial == 0 && plain.is(*slot.value) : serial == slot.value->object()->serial();
}

bool Watch::is_outdated() const {
  for (const auto& [slot, name] : names_)
    if (!name.scope.expired() && !name.matches(*slot)) return true;
  return std::ranges::any_of(versions_, [](const auto& entry) {
    const auto container = entry.second.container.lock();
    return container && container->version() != entry.second.number;
  });
}

void Watch::record(FunctionRef<void()> trace) {
  Watch reads;
  {
    const ScopedChange is_this(recording, &reads);
    reads.start_ = next_serial();
    trace();
  }
  const std::lock_guard lock(mutex_);
  for (auto& [slot, name] : reads.names_) names_[slot] = std::move(name);
  containers_read_.merge(reads.containers_read_);
  take_snapshot();
}

bool Watch::reset_if_outdated() {
  const std::lock_guard lock(mutex_);
  if (!is_outdated()) return false;
  names_.clear();
  versions_.clear();
  containers_read_.clear();
  return true;
}

bool Watch::is_recording() { return recording != nullptr; }

void Watch::note(Scope& scope, const Slot& slot) {
  if (scope.serial() < recording->start_) recording->names_[&slot].scope = scope.weak_from_this();
}

void Watch::note(const Mutable& container) {
  if (container.serial() < recording->start_)
    recording->containers_read_.try_emplace(container.serial(), container.weak_from_this());
}

/// Takes the values as tracing left them, so that a function that counts its own traces does not trace forever.
void Watch::take_snapshot() {
  versions_.clear();
  std::erase_if(names_, [](const auto& entry) { return entry.second.scope.expired(); });
  for (auto& [slot, name] : names_) {
    name.is_set = slot->value.has_value();
    if (!slot->value) continue;
    const Value& value = *slot->value;
    name.plain = is_plain(value) ? value : Value();
    name.serial = is_plain(value) ? 0 : value.object()->serial();
    note_contents(value);
  }
  std::erase_if(containers_read_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [serial, container] : containers_read_)
    versions_.try_emplace(serial, Version{container, container.lock()->version()});
}

void Watch::note_contents(const Value& value) {
  for (Values waiting{value}; !waiting.empty();) {
    const auto container = std::dynamic_pointer_cast<const Mutable>(waiting.back().object());
    waiting.pop_back();
    if (!container) continue;
    const bool is_new = versions_.try_emplace(container->serial(), Version{container, container->version()}).second;
    if (!is_new) continue;
    for (Value& part : container->parts().value_or(Values())) waiting.push_back(std::move(part));
  }
}

}  // namespace tfc::script
