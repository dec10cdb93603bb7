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
  if (const Sequence* sequence = value.as<Sequence>(); !sequence || !sequence->is_tuple())
    found.push_back(container->shared_from_this());
  check_item_count(found.size());
  for (const Value& part : container->parts().value_or(Values())) collect_containers(part, found);
}

/// The lists and dicts, in an order that values of one form share.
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

bool affects(const ItemKeys& stale, ItemKey read) {
  return stale.contains(all_items) || stale.contains(read) || (read == all_items && !stale.empty());
}

const ItemKeys& keys_in(const Marks& marks, Serial place) {
  static const ItemKeys no_keys;
  const auto found = marks.find(place);
  return found == marks.end() ? no_keys : found->second.keys;
}

/// Whether that was news.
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

Serial place_of(const Slot& slot) { return reinterpret_cast<uintptr_t>(&slot) | Serial{1} << 63; }

}  // namespace

/// What the body of a loop did.
struct Meeting::Round {
  struct Change {
    ItemKeys keys;
    std::set<Serial> twins;  ///< Those that have been marked for it.
  };
  std::vector<Containers> top{};  ///< For each value, the copies that the body starts with.
  Serial made = 0;                ///< When those were.
  std::vector<Serial> copies{};   ///< All later ones, in order.
  std::map<Serial, ItemKeys> reads{};
  std::map<Serial, Change> changes{};
  std::set<std::pair<Serial, Serial>> told_apart{};  ///< By `is`.
  Marks at_end{};
};

/// The state of one trace.
class Ledger {
 public:
  Lineage lineage;
  Marks marks;  ///< Of the path that is being traced.
  std::vector<Meeting*> meetings;

  void read(const Mutable& container, ItemKey item) {
    if (affects(keys_in(marks, container.serial()), item))
      fail("traced control flow changed this {} under another name, or after a jump; {}", container.type_name(),
           advice);
    log_read(container.serial(), item);
  }

  void log_read(Serial container, ItemKey item, Serial only_loops_after = 0) {
    for (Meeting* loop : meetings)
      if (loop->round_ && loop->start_ > only_loops_after && (container < loop->start_ || lineage.has(container)))
        loop->round_->reads[container].insert(item);
  }

  void test_identity(const Mutable& a, const Mutable& b) {
    const std::pair pair{lineage.enrol(a), lineage.enrol(b)};
    require_apart(pair);
    for (Meeting* loop : meetings)
      if (loop->round_) loop->round_->told_apart.insert(pair);
  }

  void require_apart(const std::pair<Serial, Serial>& pair) {
    if (lineage.are_twins(pair.first, pair.second))
      fail("'is' cannot tell whether these are one list or dict, since traced control flow has copied them");
  }

  void change(const Mutable& container, ItemKey item, const Value& stored) {
    const Serial serial = container.serial();
    if (item != all_items && item != only_length && marks.contains(serial)) marks[serial].keys.erase(item);
    if (container.was_made_in_trace() || has_met_trace(serial, stored)) mark_waiting_paths(container, {item});
    if (!lineage.has(serial)) return;
    const std::vector<Serial> twins = lineage.twins_of(serial);
    for (const Serial twin : twins) mark(marks, twin, lineage.object(twin), {item});
    for (Meeting* loop : meetings) {
      if (!loop->round_) continue;
      loop->round_->changes[serial].keys.insert(item);
      loop->round_->changes[serial].twins.insert(twins.begin(), twins.end());
    }
  }

  void write_back(const Value& original, const Value& copy) {
    const Mutable& container = *original.as<Mutable>();
    met_trace_.insert(container.serial());
    mark_waiting_paths(container, keys_in(marks, container.serial()));
    // The containers inside it are replaced by copies, so their marks fall on it.
    for (const auto& inner : containers_in(original)) {
      if (inner.get() == &container) continue;
      if (!keys_in(marks, inner->serial()).empty()) mark_waiting_paths(container, {all_items});
      for (Meeting* meeting : meetings)
        if (meeting->waiting_since_ && !keys_in(meeting->marks_, inner->serial()).empty())
          mark(meeting->marks_, container.serial(), container.weak_from_this(), {all_items});
    }
    marks.erase(container.serial());
    mark(marks, container.serial(), container.weak_from_this(), keys_in(marks, copy.object()->serial()));
  }

  void assign_outer(const Slot& slot, const Scope& scope, const Value& stored) {
    if (!scope.was_made_in_trace() && !has_met_trace(place_of(slot), stored)) return;
    for (Meeting* meeting : meetings)
      if (scope.serial() < meeting->waiting_since_ && !meeting->joined_.contains(&slot))
        mark(meeting->marks_, place_of(slot), scope.weak_from_this(), {all_items});
  }

 private:
  /// A cache, log or counter from before the trace is the host's affair, and changes once, whatever the path. That ends
  /// when it is given a traced value.
  bool has_met_trace(Serial place, const Value& stored) {
    std::set<const Object*> seen;
    if (holds_traced(stored, seen)) met_trace_.insert(place);
    return met_trace_.contains(place);
  }

  /// Those paths left before the change. They cannot reach a container that was made since, unless it is a copy.
  void mark_waiting_paths(const Mutable& container, const ItemKeys& keys) const {
    const Serial serial = container.serial();
    for (Meeting* meeting : meetings)
      if (meeting->waiting_since_ && (serial < meeting->waiting_since_ || lineage.has(serial)))
        mark(meeting->marks_, serial, container.weak_from_this(), keys);
  }

  std::set<Serial> met_trace_;
};

namespace {

thread_local Ledger* ledger = nullptr;  ///< The outermost StalenessScope owns it.
thread_local bool is_observed = true;

}  // namespace

StalenessScope::StalenessScope() : is_outermost_(!ledger && is_tracing()) {
  if (is_outermost_) ledger = new Ledger;
}

StalenessScope::~StalenessScope() {
  if (is_outermost_) delete std::exchange(ledger, nullptr);
}

void StalenessScope::check_leaving(const Value& value) const {
  if (is_outermost_ && !ledger->marks.empty()) form_of(value, {});
}

Unobserved::Unobserved() : ScopedChange(is_observed, false) {}

void note_read(const Mutable& container, ItemKey item) {
  if (ledger && is_observed) ledger->read(container, item);
}

void note_change(const Mutable& container, ItemKey item, const Value& stored) {
  if (ledger && is_observed) ledger->change(container, item, stored);
}

void note_identity_test(const Value& a, const Value& b) {
  if (ledger && a.as<Mutable>() && b.as<Mutable>() && !a.is(b))
    ledger->test_identity(*a.as<Mutable>(), *b.as<Mutable>());
}

void note_write_back(const Value& original, const Value& copy) { ledger->write_back(original, copy); }

bool is_stale(const Slot& slot) {
  if (!ledger) return false;
  const auto found = ledger->marks.find(place_of(slot));
  return found != ledger->marks.end() && !found->second.owner.expired();
}

void note_assignment(const Slot& slot) {
  if (ledger) ledger->marks.erase(place_of(slot));
}

void note_outer_assignment(const Slot& slot, const Scope& scope, const Value& stored) {
  if (ledger) ledger->assign_outer(slot, scope, stored);
}

const Meeting::Source& Meeting::Arrival::source(size_t value, size_t container) const {
  static const Source nothing{Lineage::nothing};
  return container < sources[value].size() ? sources[value][container] : nothing;
}

Meeting::Meeting(std::set<const Slot*> joined) : joined_(std::move(joined)) {
  if (!ledger) fail("a traced value is used outside the function that it belongs to");
  ledger->meetings.push_back(this);
}

Meeting::~Meeting() { std::erase(ledger->meetings, this); }

void Meeting::arrive(const Values& values) {
  Arrival& arrival = arrivals_.emplace_back();
  for (const Value& value : values) {
    arrival.sources.emplace_back();
    for (const auto& container : containers_in(value)) {
      const Serial serial = ledger->lineage.enrol(*container);
      arrival.sources.back().push_back({serial, keys_in(ledger->marks, serial)});
      // What leaves a loop from its middle takes no marks of earlier rounds along.
      ledger->log_read(serial, all_items, start_);
    }
  }
  merge(marks_, ledger->marks);
  if (!round_) waiting_since_ = next_serial();
}

Serial Meeting::resume(const Values& copies) {
  waiting_since_ = 0;
  ledger->marks = marks_;
  const Serial made = next_serial();
  for (size_t value = 0; value < copies.size(); ++value) {
    const Containers containers = containers_in(copies[value]);
    for (size_t i = 0; i < containers.size(); ++i) {
      const Serial copy = ledger->lineage.enrol(*containers[i]);
      const bool is_repeated = !ledger->lineage.sources(copy).empty();
      if (is_repeated) continue;
      for (const Arrival& arrival : arrivals_) {
        ledger->lineage.add_source(copy, made, arrival.source(value, i).serial);
        mark(ledger->marks, copy, containers[i], arrival.source(value, i).stale);
      }
      for (Meeting* loop : ledger->meetings)
        if (loop->round_) loop->round_->copies.push_back(copy);
    }
  }
  return made;
}

void Meeting::start_round(const Values& copies) {
  round_.reset();
  arrivals_.resize(1);
  const Serial made = resume(copies);
  round_ = std::make_unique<Round>(Round{.made = made});
  for (const Value& copy : copies) round_->top.push_back(containers_in(copy));
}

void Meeting::goes_round() {
  arrivals_.back().goes_round = true;
  merge(round_->at_end, ledger->marks);
}

/// What is stale because of an earlier round.
Marks Meeting::carried_marks(const Round& round) const {
  Lineage& lineage = ledger->lineage;
  Marks carried;
  const auto carry = [&](Serial place, const ItemKeys& keys) {
    return mark(carried, place, lineage.object(place), keys);
  };
  for (const auto& [place, stale] : round.at_end)
    if (place < start_) mark(carried, place, stale.owner, stale.keys);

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
  if (!copies_and_sources.empty()) lineage.reconsider(start_);

  // A round may give a second name to what the next one changes.
  for (const auto& [changed, change] : round.changes)
    for (const Serial twin : lineage.twins_of(changed)) {
      if (twin >= round.made || change.twins.contains(twin)) continue;
      carry(twin, change.keys);
      // To the loops around this one, it is then a twin like those that were marked at the change.
      for (Meeting* outer : ledger->meetings)
        if (outer->round_) outer->round_->changes[changed].twins.insert(twin);
    }

  for (const Serial copy : round.copies)
    for (const Serial source : lineage.sources(copy)) copies_and_sources.emplace_back(copy, source);
  for (bool is_spreading = !carried.empty(); std::exchange(is_spreading, false);)
    for (const auto& [copy, source] : copies_and_sources) is_spreading |= carry(copy, keys_in(carried, source));
  return carried;
}

void Meeting::settle_rounds() {
  const std::unique_ptr<Round> round = std::move(round_);
  if (!round) return;
  const Marks carried = carried_marks(*round);
  for (const auto& pair : round->told_apart) ledger->require_apart(pair);
  for (const auto& [container, items] : round->reads)
    if (std::ranges::any_of(items, [&](ItemKey item) { return affects(keys_in(carried, container), item); }))
      fail("this traced loop reads a list or dict that an earlier round changes under another name; {}", advice);
  for (size_t path = 1; path < arrivals_.size(); ++path)
    for (std::vector<Source>& sources : arrivals_[path].sources)
      for (Source& source : sources) source.stale.merge(ItemKeys(keys_in(carried, source.serial)));
  for (Meeting* meeting : ledger->meetings)
    if (meeting == this || meeting->waiting_since_ > start_) merge(meeting->marks_, carried);
}

}  // namespace tfc::script
