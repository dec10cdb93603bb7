#include "frontend/script/eval/scope.h"

#include <algorithm>

#include "frontend/script/aliases/staleness.h"
#include "frontend/script/eval/watch.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"

namespace tfc::script {

Slot* Scope::find(Symbol name) {
  const auto found = slots_.find(name);
  return found == slots_.end() ? nullptr : &found->second;
}

const Value* Scope::try_read(Symbol name) {
  Slot* slot = find(name);
  if (!slot && parent_) return outer_for(name).try_read(name);
  // A library name is watched too, since the script may later define its own.
  if (Watch::is_recording()) Watch::note(*this, declare(name));
  if (slot && is_stale(*slot))
    fail("'{}' was assigned after a traced jump, so its value depends on the path; use a variable", name);
  if (slot && slot->carry_is_read) *slot->carry_is_read = true;
  if (slot && slot->value) return &*slot->value;
  // A local without a value hides the library's name, and so does a global that traced control flow left unset.
  if (parent_ || (slot && !slot->why_unset.empty())) return nullptr;
  return session_.library().find(name);
}

const Value& Scope::read(Symbol name) {
  if (const Value* value = try_read(name)) return *value;
  Scope* owner = this;
  while (owner->parent_ && !owner->find(name)) owner = &owner->outer_for(name);
  const Slot* slot = owner->find(name);
  if (slot && !slot->why_unset.empty()) fail("'{}' has no value here: {}", name, slot->why_unset);
  if (owner->parent_) fail("'{}' has no value yet; assigning it makes it local to its function", name);
  fail("unknown name '{}'{}", name, suggestion(name, visible_names()));
}

std::vector<std::string> Scope::visible_names() const {
  std::vector<std::string> names;
  for (const Scope* scope = this; scope; scope = scope->parent_.get()) {
    for (const auto& [name, slot] : scope->slots_)
      if (slot.value) names.emplace_back(name);
  }
  std::ranges::copy(session_.library().names(), std::back_inserter(names));
  return names;
}

Value Scope::nested(std::shared_ptr<Scope> parent, const Symbols* globals,
                    FunctionRef<Value(const std::shared_ptr<Scope>&)> body) {
  const auto scope = std::make_shared<Scope>(std::move(parent), globals);
  Value result;
  // Releasing can run out of memory, so no destructor does it.
  try {
    result = body(scope);
  } catch (...) {
    release(scope);
    throw;
  }
  release(scope);
  return result;
}

void Scope::release(const std::shared_ptr<Scope>& scope) {
  if (scope.use_count() == 1) return;
  // Count the caller's reference, and those from objects that only this scope holds.
  long own_references = 1;
  for (const auto& [name, slot] : scope->slots_)
    if (slot.value && slot.value->object().use_count() == 1)
      own_references += slot.value->object()->references_to(*scope);
  if (own_references == scope.use_count()) {
    scope->clear();
  } else {
    scope->session_.clear_at_end(scope);
  }
}

}  // namespace tfc::script
