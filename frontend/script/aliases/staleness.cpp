#include "frontend/script/aliases/staleness.h"

#include <algorithm>
#include <utility>

#include "frontend/script/aliases/lineage.h"
#include "frontend/script/eval/scope.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/nest.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

using Containers = std::vector<std::shared_ptr<const Mutable>>;

constexpr const char* advice = "reach it by one name, or keep the tensor in a variable";

void collect_containers(const Value& value, Containers& found) {
  const Mutable* container = value.as<Mutable>();
  if (!container) return;
  const ValueDepth depth;
  if (!is_tuple(value)) found.push_back(container->shared_from_this());
  check_item_count(found.size());
  for (const Value& part : container->parts().value_or(Values())) collect_containers(part, found);
}

/// The lists and dicts in a value, itself included. Values of one form give theirs in the same order.
Containers containers_in(const Value& value) {
  const Unobserved unobserved;
  Containers found;
  collect_containers(value, found);
  return found;
}

bool holds_traced(const Value& value, std::set<const Object*>& seen) {
  const Mutable* container = value.as<Mutable>();
  if (!container) return value.is_traced();
  if (!seen.insert(container).second) return false;
  const ValueDepth depth;
  const Unobserved unobserved;
  return std::ranges::any_of(container->parts().value_or(Values()),
                             [&](const Value& part) { return holds_traced(part, seen); });
}

/// Whether a read of this item meets one of the stale ones.
bool affects(const ItemKeys& stale, ItemKey read) {
  return stale.contains(all_items) || stale.contains(read) || (read == all_items && !stale.empty());
}

const ItemKeys& keys_in(const Marks& marks, Serial place) {
  static const ItemKeys no_keys;
  const auto found = marks.find(place);
  return found == marks.end() ? no_keys : found->second.keys;
}

/// Marks these items as stale, and says whether any of them was not so before.
bool mark(Marks& marks, Serial place, const std::weak_ptr<const void>& owner, const ItemKeys& keys) {
  if (keys.empty()) return false;
  StaleItems& stale = marks[place];
  const size_t before = stale.keys.size();
  stale.owner = owner;
  stale.keys.insert(keys.begin(), keys.end());
  return stale.keys.size() > before;
}

void merge(Marks& into, const Marks& from) {
  for (const auto& [place, stale] : from)
    if (!stale.owner.expired()) mark(into, place, stale.owner, stale.keys);
}

/// A slot's key in Marks. The top bit keeps it apart from the serials of containers.
Serial place_of(const Slot& slot) { return reinterpret_cast<uintptr_t>(&slot) | Serial{1} << 63; }

}  // namespace

/// A log of what the body of a loop did. The body is traced once, so it is checked afterwards against the marks that an
/// earlier round would have left.
struct MergePoint::Round {
  struct Change {
    ItemKeys keys;
    std::set<Serial> aliases;  ///< The aliases that have already been marked for this change.
  };
  std::vector<Containers> top{};  ///< For each value, the copies that the body starts with.
  Serial made = 0;                ///< When those copies were made.
  std::vector<Serial> copies{};   ///< The copies made inside the body, in order.
  std::map<Serial, ItemKeys> reads{};
  std::map<Serial, Change> changes{};
  std::set<std::pair<Serial, Serial>> told_apart{};  ///< The pairs for which `is` gave False.
  Marks at_end{};                                    ///< The marks on the back edges.
};

/// The marks, aliases and open merge points of one trace.
class StalenessTracker {
 public:
  Lineage lineage;
  Marks marks;                            ///< Of the path that is being traced.
  std::vector<MergePoint*> merge_points;  ///< Those that are open, outermost first.

  void read(const Mutable& container, ItemKey item) {
    if (affects(keys_in(marks, container.serial()), item))
      fail("traced control flow changed this {} under another name, or after a jump; {}", container.type_name(),
           advice);
    log_read(container.serial(), item);
  }

  void log_read(Serial container, ItemKey item, Serial only_loops_after = 0) {
    for (MergePoint* loop : merge_points) {
      if (!loop->round_ || loop->start_ <= only_loops_after) continue;
      // A container that the body makes anew, and that is no copy, owes nothing to an earlier round.
      if (container < loop->start_ || lineage.has(container)) loop->round_->reads[container].insert(item);
    }
  }

  void test_identity(const Mutable& a, const Mutable& b) {
    const std::pair pair{lineage.enrol(a), lineage.enrol(b)};
    require_apart(pair);
    for (MergePoint* loop : merge_points)
      if (loop->round_) loop->round_->told_apart.insert(pair);
  }

  void require_apart(const std::pair<Serial, Serial>& pair) {
    if (lineage.may_alias(pair.first, pair.second))
      fail("'is' cannot tell whether these are one list or dict, since traced control flow has copied them");
  }

  void change(const Mutable& container, ItemKey item, const Value& stored) {
    const Serial serial = container.serial();
    const bool overwrites_one_item = item != all_items && item != only_length;
    if (overwrites_one_item && marks.contains(serial)) marks[serial].keys.erase(item);
    if (container.was_made_in_trace() || was_given_traced(serial, stored)) mark_waiting_paths(container, {item});
    if (!lineage.has(serial)) return;
    const std::vector<Serial> aliases = lineage.aliases_of(serial);
    for (const Serial alias : aliases) mark(marks, alias, lineage.object(alias), {item});
    for (MergePoint* loop : merge_points) {
      if (!loop->round_) continue;
      loop->round_->changes[serial].keys.insert(item);
      loop->round_->changes[serial].aliases.insert(aliases.begin(), aliases.end());
    }
  }

  void write_back(const Value& original, const Value& copy) {
    const Mutable& container = *original.as<Mutable>();
    given_traced_.insert(container.serial());
    mark_waiting_paths(container, keys_in(marks, container.serial()));
    // The containers inside the original are replaced by copies. So if one of them has stale items, all of the original
    // counts as stale.
    for (const auto& inner : containers_in(original)) {
      if (inner.get() == &container) continue;
      if (!keys_in(marks, inner->serial()).empty()) mark_waiting_paths(container, {all_items});
      for (MergePoint* point : merge_points)
        if (point->waiting_since_ && !keys_in(point->marks_, inner->serial()).empty())
          mark(point->marks_, container.serial(), container.weak_from_this(), {all_items});
    }
    marks.erase(container.serial());
    mark(marks, container.serial(), container.weak_from_this(), keys_in(marks, copy.object()->serial()));
  }

  void assign_outer(const Slot& slot, const Scope& scope, const Value& stored) {
    if (!scope.was_made_in_trace() && !was_given_traced(place_of(slot), stored)) return;
    for (MergePoint* point : merge_points)
      if (scope.serial() < point->waiting_since_ && !point->joined_.contains(&slot))
        mark(point->marks_, place_of(slot), scope.weak_from_this(), {all_items});
  }

 private:
  /// Whether this container or slot has ever been given a traced value, `stored` included. Until then, one from before
  /// the trace counts as a cache, log or counter of the host's: it changes once, and all paths see the change.
  bool was_given_traced(Serial place, const Value& stored) {
    std::set<const Object*> seen;
    if (holds_traced(stored, seen)) given_traced_.insert(place);
    return given_traced_.contains(place);
  }

  /// Marks a change as stale on the paths that jumped away before it, and now wait at a merge point. They cannot reach
  /// a container that was made after they left, unless it is a copy.
  void mark_waiting_paths(const Mutable& container, const ItemKeys& keys) const {
    const Serial serial = container.serial();
    for (MergePoint* point : merge_points)
      if (point->waiting_since_ && (serial < point->waiting_since_ || lineage.has(serial)))
        mark(point->marks_, serial, container.weak_from_this(), keys);
  }

  std::set<Serial> given_traced_;
};

namespace {

thread_local StalenessTracker* tracker = nullptr;  ///< The outermost StalenessScope owns it.
thread_local bool is_observed = true;

}  // namespace

StalenessScope::StalenessScope() : is_outermost_(!tracker && is_tracing()) {
  if (is_outermost_) tracker = new StalenessTracker;
}

StalenessScope::~StalenessScope() {
  if (is_outermost_) delete std::exchange(tracker, nullptr);
}

void StalenessScope::check_leaving(const Value& value) const {
  // Taking the form reads every item.
  if (is_outermost_ && !tracker->marks.empty()) form_of(value, {});
}

Unobserved::Unobserved() : ScopedChange(is_observed, false) {}

void note_read(const Mutable& container, ItemKey item) {
  if (tracker && is_observed) tracker->read(container, item);
}

void note_change(const Mutable& container, ItemKey item, const Value& stored) {
  if (tracker && is_observed) tracker->change(container, item, stored);
}

void note_identity_test(const Value& a, const Value& b) {
  if (tracker && a.as<Mutable>() && b.as<Mutable>() && !a.is(b))
    tracker->test_identity(*a.as<Mutable>(), *b.as<Mutable>());
}

void note_write_back(const Value& original, const Value& copy) { tracker->write_back(original, copy); }

bool is_stale(const Slot& slot) {
  if (!tracker) return false;
  const auto found = tracker->marks.find(place_of(slot));
  return found != tracker->marks.end() && !found->second.owner.expired();
}

void note_assignment(const Slot& slot) {
  if (tracker) tracker->marks.erase(place_of(slot));
}

void note_outer_assignment(const Slot& slot, const Scope& scope, const Value& stored) {
  if (tracker) tracker->assign_outer(slot, scope, stored);
}

const MergePoint::Source& MergePoint::Arrival::source(size_t value, size_t container) const {
  static const Source nothing{Lineage::nothing};
  return container < sources[value].size() ? sources[value][container] : nothing;
}

MergePoint::MergePoint(std::set<const Slot*> joined) : joined_(std::move(joined)) {
  if (!tracker) fail("a traced value is used outside the function that it belongs to");
  tracker->merge_points.push_back(this);
}

MergePoint::~MergePoint() { std::erase(tracker->merge_points, this); }

void MergePoint::arrive(const Values& values) {
  Arrival& arrival = arrivals_.emplace_back();
  for (const Value& value : values) {
    arrival.sources.emplace_back();
    for (const auto& container : containers_in(value)) {
      const Serial serial = tracker->lineage.enrol(*container);
      arrival.sources.back().push_back({serial, keys_in(tracker->marks, serial)});
      // A jump out of a loop's body carries no marks of earlier rounds, so for the loops that it leaves, it counts as a
      // read of every item.
      tracker->log_read(serial, all_items, start_);
    }
  }
  merge(marks_, tracker->marks);
  if (!round_) waiting_since_ = next_serial();
}

Serial MergePoint::resume(const Values& copies) {
  waiting_since_ = 0;
  tracker->marks = marks_;
  const Serial made = next_serial();
  for (size_t value = 0; value < copies.size(); ++value) {
    const Containers containers = containers_in(copies[value]);
    for (size_t i = 0; i < containers.size(); ++i) {
      const Serial copy = tracker->lineage.enrol(*containers[i]);
      const bool is_repeated = !tracker->lineage.sources(copy).empty();
      if (is_repeated) continue;
      for (const Arrival& arrival : arrivals_) {
        tracker->lineage.add_source(copy, made, arrival.source(value, i).serial);
        mark(tracker->marks, copy, containers[i], arrival.source(value, i).stale);
      }
      for (MergePoint* loop : tracker->merge_points)
        if (loop->round_) loop->round_->copies.push_back(copy);
    }
  }
  return made;
}

void MergePoint::start_round(const Values& copies) {
  round_.reset();
  arrivals_.resize(1);
  const Serial made = resume(copies);
  round_ = std::make_unique<Round>(Round{.made = made});
  for (const Value& copy : copies) round_->top.push_back(containers_in(copy));
}

void MergePoint::goes_round() {
  arrivals_.back().goes_round = true;
  merge(round_->at_end, tracker->marks);
}

/// What is stale at the top of a loop, or in a copy inside it, because of an earlier round.
Marks MergePoint::carried_marks(const Round& round) const {
  Lineage& lineage = tracker->lineage;
  Marks carried;
  const auto carry = [&](Serial place, const ItemKeys& keys) {
    return mark(carried, place, lineage.object(place), keys);
  };
  // Containers from before the loop keep their marks from one round to the next.
  for (const auto& [place, stale] : round.at_end)
    if (place < start_) mark(carried, place, stale.owner, stale.keys);

  // The copies at the top of the loop gain a source, and its marks, from each back edge.
  std::vector<std::pair<Serial, Serial>> copies_and_sources;
  for (size_t value = 0; value < round.top.size(); ++value)
    for (size_t i = 0; i < round.top[value].size(); ++i)
      for (const Arrival& arrival : arrivals_) {
        if (!arrival.goes_round) continue;
        const Serial copy = round.top[value][i]->serial();
        const Source& source = arrival.source(value, i);
        lineage.add_source(copy, round.made, source.serial);
        copies_and_sources.emplace_back(copy, source.serial);
        carry(copy, source.stale);
      }
  if (!copies_and_sources.empty()) lineage.forget_answers(start_);

  // The back edges may reveal new aliases: one round gives a second name to a container that the next one changes.
  for (const auto& [changed, change] : round.changes)
    for (const Serial alias : lineage.aliases_of(changed)) {
      if (alias >= round.made || change.aliases.contains(alias)) continue;
      carry(alias, change.keys);
      // For the loops around this one, the alias now counts as marked at the change itself.
      for (MergePoint* outer : tracker->merge_points)
        if (outer->round_) outer->round_->changes[changed].aliases.insert(alias);
    }

  // Marks spread from sources to their copies, up to a fixed point.
  for (const Serial copy : round.copies)
    for (const Serial source : lineage.sources(copy)) copies_and_sources.emplace_back(copy, source);
  bool is_spreading = !carried.empty();
  while (is_spreading) {
    is_spreading = false;
    for (const auto& [copy, source] : copies_and_sources) is_spreading |= carry(copy, keys_in(carried, source));
  }
  return carried;
}

void MergePoint::settle_rounds() {
  const std::unique_ptr<Round> round = std::move(round_);
  if (!round) return;
  const Marks carried = carried_marks(*round);
  for (const auto& pair : round->told_apart) tracker->require_apart(pair);
  for (const auto& [container, items] : round->reads)
    if (std::ranges::any_of(items, [&](ItemKey item) { return affects(keys_in(carried, container), item); }))
      fail("this traced loop reads a list or dict that an earlier round changes under another name; {}", advice);
  // Every path but the one that enters the loop comes from its body, and may follow an earlier round.
  for (size_t path = 1; path < arrivals_.size(); ++path)
    for (std::vector<Source>& sources : arrivals_[path].sources)
      for (Source& source : sources) source.stale.merge(ItemKeys(keys_in(carried, source.serial)));
  for (MergePoint* point : tracker->merge_points)
    if (point == this || point->waiting_since_ > start_) merge(point->marks_, carried);
}

}  // namespace tfc::script
