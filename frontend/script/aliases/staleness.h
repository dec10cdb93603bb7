#pragma once

// The host holds one state of each list and dict, which is not enough when traced control flow changes one that has a
// second name, or changes one after some paths have jumped away. Such items are marked stale, path by path, and it is
// an error to read one. A script that never reads one is right as it stands.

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

  /// For a value that outlives the marks, and is then read whole.
  void check_leaving(const Value& value) const;

 private:
  bool is_outermost_;
};

/// While it lives, containers are being moved between paths, which counts as neither a read nor a change.
class Unobserved : ScopedChange<bool> {
 public:
  Unobserved();
};

/// Fails if the item is stale.
void note_read(const Mutable& container, ItemKey item);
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
  std::weak_ptr<const void> owner;
  ItemKeys keys;
};
/// What is stale on one path, by the serial of a container or the address of a slot.
using Marks = std::map<Serial, StaleItems>;

/// Where paths meet, each with some values. The path that goes on has copies of those.
class Meeting {
 public:
  /// What a path brings for `joined` is taken as it arrives, so a later assignment does not make those stale.
  explicit Meeting(std::set<const Slot*> joined = {});
  ~Meeting();
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;

  void arrive(const Values& values);
  /// Goes on with the marks of all paths so far. Each of `copies` has the form of what they brought, or is None.
  /// Returns the moment at which they count as made.
  Serial resume(const Values& copies);

  // At the top of a loop, one path arrives and the body resumes from it. It is traced once, but stands for every round.

  void start_round(const Values& copies);
  /// The path that arrived last starts another round, and does not leave the loop.
  void goes_round();
  /// Carries the marks from round to round, and fails if the body reads one. The last `resume` follows.
  void settle_rounds();

 private:
  friend class Ledger;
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
  Serial waiting_since_ = 0;  ///< The last arrival, or 0 if no path waits here.
  std::unique_ptr<Round> round_;
};

}  // namespace tfc::script
