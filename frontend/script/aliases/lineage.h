#pragma once

// Traced control flow copies lists and dicts, so one that a script sees as a single object can be several on the host.
// This records what was copied from what, to tell which of them may stand for the same one.

#include <map>
#include <unordered_map>

#include "frontend/script/values/containers.h"

namespace tfc::script {

class Lineage {
 public:
  /// Stands for a source where a path brought nothing.
  static constexpr Serial nothing = 0;

  /// Every container must be enrolled before it is named by its serial.
  Serial enrol(const Mutable& container);
  bool has(Serial container) const { return nodes_.contains(container); }
  /// Null once it is gone.
  std::shared_ptr<const Mutable> object(Serial container) const { return nodes_.at(container).object.lock(); }

  /// Copies that are `made` at one moment have a source for each path that led there, in the same order.
  void add_source(Serial copy, Serial made, Serial source);
  const std::vector<Serial>& sources(Serial copy) const { return nodes_.at(copy).sources; }
  /// To be called after copies that were already in use have gained sources, as those at the top of a loop do. None of
  /// them is older than `since`.
  void reconsider(Serial since) { known_.erase(known_.lower_bound({since, nothing}), known_.end()); }

  /// Whether on some path they stand for the same container.
  bool are_twins(Serial a, Serial b);
  /// Its twins that are alive.
  std::vector<Serial> twins_of(Serial container);

 private:
  using Pair = std::pair<Serial, Serial>;  ///< The later one first.
  struct Node {
    std::weak_ptr<const Mutable> object;
    Serial made;
    std::vector<Serial> sources;
    /// All that are linked by copying form a family, whose head lists its members.
    Serial towards_head;
    std::vector<Serial> members;
  };

  Node& head_of(Serial container);

  std::unordered_map<Serial, Node> nodes_;
  std::map<Pair, bool> known_;
};

}  // namespace tfc::script
