#include "frontend/dsl/trace/guard_set.h"

namespace tfc::detail {
namespace {

using compiler::Guard;

/// A side that may wrap keeps its constant, since a larger one does not always make it larger.
ir::Size without_constant(const ir::Size& side) {
  if (side.is_constant()) return 0;
  const ir::Range range = side.range();
  const bool may_wrap = range.min == ir::Range::lowest || range.max == ir::Range::highest;
  return may_wrap ? side : side - side.constant();
}

/// Of two guards that differ only in their constants, the one with less slack implies the other.
__int128 slack_of(const Guard& guard) {
  const __int128 room = static_cast<__int128>(guard.b.constant()) - guard.a.constant();
  return guard.holds ? room : -room;
}

}  // namespace

void GuardSet::add(const Guard& guard) {
  Guard kind = guard;
  if (guard.relation == Guard::Relation::at_most) {
    kind.a = without_constant(guard.a);
    kind.b = without_constant(guard.b);
  }
  const auto found = places_.find(kind);
  if (found == places_.end()) {
    guards_.push_back(guard);
    places_.emplace(kind, guards_.size() - 1);
  } else if (Guard& kept = guards_[found->second]; slack_of(guard) < slack_of(kept)) {
    kept = guard;
  }
}

}  // namespace tfc::detail
