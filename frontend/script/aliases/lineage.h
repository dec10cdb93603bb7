#pragma once

// Alias analysis for lists and dicts. Traced control flow copies them wherever paths part or merge, so what a script
// sees as one object can be several on the host:
//
//   a = [x]
//   b = a
//   if c:          # Traced, so `a` is copied for this arm, and `b` keeps the original.
//       a[0] = y   # The copy and the original are aliases, and the original misses this change.
//
// A Lineage records what was copied from what. Like a phi node, a copy has one source for each incoming path.

#include <map>
#include <unordered_map>

#include "frontend/script/values/containers.h"

namespace tfc::script {

class Lineage {
 public:
  /// The source of a copy on a path that brought no container.
  static constexpr Serial nothing = 0;

  /// Every container must be enrolled before it is named by its serial.
  Serial enrol(const Mutable& container);
  bool has(Serial container) const { return nodes_.contains(container); }
  /// Null once the container has been destroyed.
  std::shared_ptr<const Mutable> object(Serial container) const { return nodes_.at(container).object.lock(); }

  /// Adds the source of `copy` on the next incoming path. Copies of one merge point share the time `made`, and must
  /// list their paths in the same order.
  void add_source(Serial copy, Serial made, Serial source);
  const std::vector<Serial>& sources(Serial copy) const { return nodes_.at(copy).sources; }
  /// Drops the cached answers of `may_alias` about containers from `since` on. That is needed when copies that are
  /// already in use gain sources, as those at the top of a loop do from its back edge.
  void forget_answers(Serial since) { answers_.erase(answers_.lower_bound({since, nothing}), answers_.end()); }

  /// Whether on some path the two stand for the same container of the script.
  bool may_alias(Serial a, Serial b);
  /// The other containers that are still alive, and may alias this one.
  std::vector<Serial> aliases_of(Serial container);

 private:
  using Pair = std::pair<Serial, Serial>;  ///< The later one first.
  struct Node {
    std::weak_ptr<const Mutable> object;
    Serial made;
    std::vector<Serial> sources;
    /// Containers that are linked by copying form one set of a union-find. Only those can alias each other.
    Serial parent;
    std::vector<Serial> members;  ///< Of the whole set, in its root.
  };

  Node& root_of(Serial container);

  std::unordered_map<Serial, Node> nodes_;
  std::map<Pair, bool> answers_;
};

}  // namespace tfc::script
