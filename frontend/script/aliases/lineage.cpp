#include "frontend/script/aliases/lineage.h"

#include <algorithm>
#include <set>

namespace tfc::script {

Serial Lineage::enrol(const Mutable& container) {
  const Serial serial = container.serial();
  if (!has(serial)) nodes_[serial] = {container.weak_from_this(), serial, {}, serial, {serial}};
  return serial;
}

Lineage::Node& Lineage::root_of(Serial container) {
  Serial root = container;
  while (nodes_.at(root).parent != root) root = nodes_.at(root).parent;
  // Path compression.
  while (container != root) container = std::exchange(nodes_.at(container).parent, root);
  return nodes_.at(root);
}

void Lineage::add_source(Serial copy, Serial made, Serial source) {
  nodes_.at(copy).made = made;
  nodes_.at(copy).sources.push_back(source);
  if (source == nothing) return;
  Node* kept = &root_of(source);
  Node* joining = &root_of(copy);
  if (kept == joining) return;
  // The older root stays, so that a long run of copies all point to it.
  if (kept->parent > joining->parent) std::swap(kept, joining);
  joining->parent = kept->parent;
  std::ranges::copy(std::exchange(joining->members, {}), std::back_inserter(kept->members));
}

/// Searches back through pairs of sources for a pair of equal ones. Each step replaces the later of the two by its
/// sources. Two copies of one merge point step back together, path by path, so that `if c: a, b = b, a` does not make
/// `a` and `b` aliases.
bool Lineage::may_alias(Serial a, Serial b) {
  const auto pair_of = [](Serial x, Serial y) { return Pair{std::max(x, y), std::min(x, y)}; };
  std::vector<Pair> reached{pair_of(a, b)};
  std::set<Pair> seen{reached[0]};
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto [x, y] = reached[next];
    const auto known = answers_.find({x, y});
    const bool is_known = known != answers_.end();
    if (x == y || (is_known && known->second)) {
      answers_[reached[0]] = true;
      return true;
    }
    if (x == nothing || y == nothing || is_known) continue;
    const Node& first = nodes_.at(x);
    const Node& second = nodes_.at(y);
    const Node& later = first.made > second.made ? first : second;
    for (size_t path = 0; path < later.sources.size(); ++path) {
      const Pair earlier = pair_of(first.made >= second.made ? first.sources[path] : x,
                                   second.made >= first.made ? second.sources[path] : y);
      if (seen.insert(earlier).second) reached.push_back(earlier);
    }
  }
  for (const Pair& apart : reached) answers_[apart] = false;
  return false;
}

std::vector<Serial> Lineage::aliases_of(Serial container) {
  if (!has(container)) return {};
  std::vector<Serial>& members = root_of(container).members;
  std::erase_if(members, [&](Serial member) { return !object(member); });
  std::vector<Serial> aliases;
  for (const Serial member : members)
    if (member != container && may_alias(container, member)) aliases.push_back(member);
  return aliases;
}

}  // namespace tfc::script
