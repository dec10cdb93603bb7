#pragma once

// This folder keeps traced control flow from giving wrong results through lists and dicts. It is a part of the script
// language, and may use what frontend/script/session.h says.
//
// The host holds one state of each list and dict, for all paths. That is not enough in two cases:
//
//   b = a                                     def f(items):
//   if c:                                         if c: return     # Traced. This path must not see the next line,
//       a[0] = y    # Changes a copy,             items[0] = y     # but the host runs it.
//       z = b[0]    # which `b` misses.
//
// An item whose value on the host is wrong for a path is marked *stale* on that path, and it is an error to read it
// there. A script that never reads a stale item gives the results that it would give without tracing.

#include <map>
#include <set>

#include "frontend/script/values/containers.h"
#include "runtime/support/scoped_change.h"

namespace tfc::script {

/// Marks are kept while the outermost of these lives. One that is made outside a trace does nothing.
class StalenessScope {
 public:
  StalenessScope();
  ~StalenessScope();
  StalenessScope(const StalenessScope&) = delete;
  StalenessScope& operator=(const StalenessScope&) = delete;

  /// Fails if any item of `value` is stale. It is for a value that outlives the marks, such as a function's result.
  void check_leaving(const Value& value) const;

 private:
  bool is_outermost_;
};

/// While it lives, reads and changes are not noted. The evaluator uses it as it moves containers between paths.
class Unobserved : ScopedChange<bool> {
 public:
  Unobserved();
};

/// Fails if the item is stale.
void note_read(const Mutable& container, ItemKey item);
/// Marks the item stale in the container's aliases, and on the paths that have already jumped away.
void note_change(const Mutable& container, ItemKey item, const Value& stored);
/// Fails if the answer to `a is b` depends on the path, or on copies that the script knows nothing of.
void note_identity_test(const Value& a, const Value& b);
/// `original` is about to take the items of `copy`.
void note_write_back(const Value& original, const Value& copy);

// The name of an outer scope goes stale in the same way, when it is assigned after a traced jump.
struct Slot;
bool is_stale(const Slot& slot);
void note_assignment(const Slot& slot);
void note_outer_assignment(const Slot& slot, const Scope& scope, const Value& stored);

using ItemKeys = std::set<ItemKey>;
struct StaleItems {
  std::weak_ptr<const void> owner;  ///< The container, or the slot's scope. The marks lapse when it is destroyed.
  ItemKeys keys;
};
/// What is stale on one path, by the serial of a container or the address of a slot.
using Marks = std::map<Serial, StaleItems>;

/// Merges the marks where traced paths meet. Each path arrives with some values, and the code after the merge point
/// resumes with copies of those.
class MergePoint {
 public:
  /// `joined` are the slots whose values each path hands over as it arrives. A later assignment to one of them does not
  /// make it stale.
  explicit MergePoint(std::set<const Slot*> joined = {});
  ~MergePoint();
  MergePoint(const MergePoint&) = delete;
  MergePoint& operator=(const MergePoint&) = delete;

  void arrive(const Values& values);
  /// Goes on with the union of the marks of all paths so far. Each of `copies` has the form of the value that the paths
  /// brought at its position, or is None. Returns the time at which the copies count as made.
  Serial resume(const Values& copies);

  // At the top of a loop, one path arrives and the body resumes from it. It is traced once, but stands for every round.

  void start_round(const Values& copies);
  /// Says that the path which arrived last is a back edge: it starts another round, and does not leave the loop.
  void goes_round();
  /// Finds what one round leaves stale for the next, and fails if the body reads any of that. Call `resume` after it.
  void settle_rounds();

 private:
  friend class StalenessTracker;
  /// A container that a path brought, and its items that were stale on that path.
  struct Source {
    Serial serial = 0;
    ItemKeys stale{};
  };
  struct Arrival {
    std::vector<std::vector<Source>> sources{};  ///< For each value, the lists and dicts in it.
    bool goes_round = false;

    const Source& source(size_t value, size_t container) const;
  };
  struct Round;

  Marks carried_marks(const Round& round) const;

  std::set<const Slot*> joined_;
  std::vector<Arrival> arrivals_;
  Marks marks_;
  Serial start_ = next_serial();
  Serial waiting_since_ = 0;      ///< The time of the last arrival, or 0 if no path waits here to resume.
  std::unique_ptr<Round> round_;  ///< Set only at the top of a loop, while its body is traced.
};

}  // namespace tfc::script
