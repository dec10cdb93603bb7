// `=`, `+=` and `del`. A tensor never changes, so assigning to its items assigns a new tensor to where it came from.

#include <algorithm>

#include "frontend/script/eval/evaluator.h"
#include "frontend/script/eval/watch.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/tensor_value.h"

namespace tfc::script {

/// The outer scope to which `global` or `nonlocal` sends this name, or null if the function declares it as neither.
Scope* Evaluator::declared_scope(Symbol name) const {
  if (!function_) return nullptr;
  if (function_->globals.contains(name)) return &scope_->root();
  if (!function_->nonlocals.contains(name)) return nullptr;
  for (Scope* outer = scope_->parent(); outer->parent(); outer = outer->parent())
    if (outer->find(name)) return outer;
  fail("no function around this one has a name '{}'", name);
}

Slot& Evaluator::slot_to_assign(Symbol name, const Value& stored) {
  Scope* outer = declared_scope(name);
  if (outer && TracedRegion::began_after(outer->serial()))
    fail("'{}' belongs to an outer scope, so traced control flow cannot assign it; use a variable", name);
  Slot& slot = (outer ? outer : scope_.get())->declare(name);
  note_assignment(slot);
  if (outer) note_outer_assignment(slot, *outer, stored);
  return slot;
}

Evaluator::Place Evaluator::locate(const Expression& target) {
  check_stack();
  Place place{target};
  if (const auto* attribute = target.as<syntax::Attribute>()) place.object = evaluate(*attribute->object);
  if (const auto* subscript = target.as<syntax::Subscript>()) {
    place.outer = std::make_unique<Place>(locate(*subscript->object));
    place.object = load(*place.outer);
    place.index = evaluate(*subscript->index);
  }
  return place;
}

Value Evaluator::load(const Place& place) {
  const CallSite site(place.target.where, CallSite::Override());
  if (const auto* attribute = place.target.as<syntax::Attribute>()) return attribute_of(place.object, attribute->name);
  return place.outer ? place.object.expect<Object>("something to index").item(place.index) : evaluate(place.target);
}

void Evaluator::store(const Place& place, const Value& value) {
  const CallSite site(place.target.where, CallSite::Override());
  if (const auto* name = place.target.as<syntax::Name>()) return slot_to_assign(name->symbol, value).set(value);
  if (const auto* attribute = place.target.as<syntax::Attribute>())
    return place.object.expect<Object>("an object with attributes").set_attribute(attribute->name, value);
  if (!place.outer) fail("this tensor has no name, so assigning to its items would change nothing");
  if (!place.object.as<TensorValue>())
    return place.object.expect<Object>("something to index").set_item(place.index, value);

  const auto* name = place.outer->target.as<syntax::Name>();
  if (name && !scope_->find(name->symbol) && !declared_scope(name->symbol))
    fail("'{}' is a tensor of an outer scope, and tensors do not change; make it a variable", name->symbol);
  // The tensor may be overwritten if the name and `place` are all that refer to it.
  const bool is_own = name && place.object.object().use_count() == 2 && !Watch::is_recording();
  if (is_own && place.object.as<TensorValue>()->set_in_place(indices_of(place.index), value.tensor())) return;
  store(*place.outer, with_set(place.object.tensor(), indices_of(place.index), value.tensor()));
}

void Evaluator::assign(const Expression& target, const Value& value) {
  if (target.kind == Expression::Kind::name) {
    slot_to_assign(static_cast<const syntax::Name&>(target).symbol, value).set(value);
  } else if (const auto* targets = target.as<syntax::Sequence>()) {
    unpack(*targets, value);
  } else {
    store(locate(target), value);
  }
}

void Evaluator::unpack(const syntax::Sequence& targets, const Value& value) {
  const CallSite site(targets.where, CallSite::Override());
  const Values items = value.items();
  const bool has_rest = std::ranges::count(targets.items, Expression::Kind::starred, &Expression::kind) > 0;
  const auto needed = std::ssize(targets.items) - has_rest;
  const auto extra = std::ssize(items) - needed;
  if (extra < 0 || (extra > 0 && !has_rest))
    fail("expected {}{} values to unpack, but got {}", has_rest ? "at least " : "", needed, items.size());
  auto next = items.begin();
  for (const Expression* target : targets.items) {
    if (const auto* rest = target->as<syntax::Starred>()) {
      assign(*rest->value, list_of({next, next + extra}));
      next += extra;
    } else {
      assign(*target, *next++);
    }
  }
}

void Evaluator::update(const syntax::Update& update) {
  const Place place = locate(*update.target);
  Value old = load(place);
  Value operand = evaluate(*update.value);
  Sequence* list = old.as<Sequence>();
  if (list && !list->is_tuple() && update.op == Operator::add) {
    list->insert(INT64_MAX, operand);
  } else if (old.as<VariableValue>()) {
    old.variable().assign(apply(update.op, old, operand).tensor());
  } else {
    // Drop both operands before the store. In `x[i] += x[j]` they are views of x, which would force a copy of it.
    const Value result = apply(update.op, std::exchange(old, {}), std::exchange(operand, {}));
    store(place, result);
  }
}

void Evaluator::remove(const Expression& target) {
  const CallSite site(target.where, CallSite::Override());
  const Place place = locate(target);
  load(place);  // Fails if there is nothing to delete.
  if (const auto* name = target.as<syntax::Name>()) {
    slot_to_assign(name->symbol) = {};
  } else if (Dict* dict = place.outer ? place.object.as<Dict>() : nullptr) {
    dict->erase(place.index);
  } else if (Sequence* list = place.outer ? place.object.as<Sequence>() : nullptr) {
    list->erase(place.index);
  } else {
    fail("only a name or an item of a list or dict can be deleted");
  }
}

}  // namespace tfc::script
