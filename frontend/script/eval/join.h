#pragma once

// Merging the values of names where traced paths meet: after an `if`, at the top of a loop, at the target of a jump.
// This is how a script gets its phi nodes. Elsewhere a name just holds a host value, and the IR knows nothing of it.
//
//   if c:                  # A Join has one local of the DSL for each tensor in `p`.
//       p = [a, b]         # arrive(): local0 = a, local1 = b
//   else:
//       p = [b, 0]         # arrive(): local0 = b, local1 = 0
//   ...                    # resume(): p is a new list, [local0, local1]

#include "frontend/script/aliases/staleness.h"
#include "frontend/script/eval/scope.h"

namespace tfc::script {

/// A slot that some traced control flow may assign.
struct NamedSlot {
  Symbol name;
  Slot* slot;
  /// What the slot held before, if only its items are assigned, as in `a[0] = x`. The outcome is written back to that
  /// list or dict, so that other names for it see the change.
  Value original{};
  bool is_always_read = false;  ///< The slot holds a result that is about to be used, so paths must not disagree.
};
using NamedSlots = std::vector<NamedSlot>;

/// What slots held at one moment. Lists and dicts are copied, since a path may assign their items.
class Snapshot {
 public:
  explicit Snapshot(const NamedSlots& slots);
  /// Gives the slots those values again, in containers that belong to the current traced region.
  void restore();

 private:
  std::vector<std::pair<Slot*, Slot>> saved_;
  MergePoint merge_point_;
};

/// One place where traced paths meet.
class Join {
 public:
  /// With `some_paths_leave`, a path may go elsewhere without arriving.
  Join(const NamedSlots& slots, bool some_paths_leave);

  /// Ends a path here, with what the slots hold.
  void arrive();
  bool was_reached() const { return arrivals_ > 0; }
  /// Gives each slot the value of whichever path was taken. One on which the paths disagree is left unset.
  void resume();

 protected:
  struct Entry : NamedSlot {
    Value first{};  ///< What the first path brought, for its form.
    std::string form{};
    std::vector<Variable> leaves{};  ///< A local of the DSL for each leaf of that form.
    std::string why_unset{};         ///< Not empty once a path has brought no value, or one of another form.
    bool varies = false;             ///< Whether the paths bring different objects.
    std::shared_ptr<bool> carry_is_read{};
  };

  void hand_over(Entry& entry, const Value& value);
  static Slot outcome_of(const Entry& entry);
  void set_outcomes();
  /// What the slots hold, or None where the paths disagree.
  Values held() const;

  std::vector<Entry> entries_;
  MergePoint merge_point_;
  bool some_paths_leave_;
  int arrivals_ = 0;
};

/// A closure may outlive its function, and then sees the names as they were at whichever traced `return` was taken.
class CapturedNames {
 public:
  void note_return(const Scope& scope);
  /// Unsets those on which the returns disagree.
  void settle(Scope& scope) const;

 private:
  std::map<Symbol, Value> first_;
  std::set<Symbol> differing_;
};

/// The top of a traced loop. The body resumes from here before its back edge arrives, so the path that enters the loop
/// fixes the form of each value.
class LoopJoin : public Join {
 public:
  explicit LoopJoin(const NamedSlots& slots);

  void start_round();
  /// Arrives from the end of the body, for another round.
  void go_round();
  /// Arrives by a `break`, or as a part of `go_round`.
  void arrive_from_body();
  /// Resumes after the loop. A name that changes its form or type is left unset, unless a round reads what the round
  /// before gave it, which is an error.
  void finish();

 private:
  std::vector<std::shared_ptr<bool>> outer_reads_;  ///< For each entry, the `carry_is_read` that it came with.
};

}  // namespace tfc::script
