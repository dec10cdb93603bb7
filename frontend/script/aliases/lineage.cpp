#include "frontend/script/aliases/lineage.h"

#include <algorithm>
#include <set>

namespace tfc::script {

Serial Lineage::enrol(const Mutable& container) {
  const Serial serial = container.serial();
  if (!has(serial)) nodes_[serial] = {container.weak_from_this(), serial, {}, serial, {serial}};
  return serial;
}

Lineage::Node& Lineage::head_of(Serial container) {
  Serial head = container;
  while (nodes_.at(head).towards_head != head) head = nodes_.at(head).towards_head;
  while (container != head) container = std::exchange(nodes_.at(container).towards_head, head);
  return nodes_.at(head);
}

void Lineage::add_source(Serial copy, Serial made, Serial source) {
  nodes_.at(copy).made = made;
  nodes_.at(copy).sources.push_back(source);
  if (source == nothing) return;
  Node *kept = &head_of(source), *joining = &head_of(copy);
  if (kept == joining) return;
  // The older head stays, so that a long run of copies all point to it.
  if (kept->towards_head > joining->towards_head) std::swap(kept, joining);
  joining->towards_head = kept->towards_head;
  std::ranges::copy(std::exchange(joining->members, {}), std::back_inserter(kept->members));
}

/// Steps back from whichever was made later. Two that were made together step back along the same path, which is what
/// keeps a pair that is swapped apart.
bool Lineage::are_twins(Serial a, Serial b) {
  const auto pair_of = [](Serial x, Serial y) { return Pair{std::max(x, y), std::min(x, y)}; };
  std::vector<Pair> reached{pair_of(a, b)};
  std::set<Pair> seen{reached[0]};
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto [x, y] = reached[next];
    const auto known = known_.find({x, y});
    if (x == y || (known != known_.end() && known->second)) return known_[reached[0]] = true;
    if (x == nothing || y == nothing || known != known_.end()) continue;
    const Node &first = nodes_.at(x), &second = nodes_.at(y);
    for (size_t path = 0; path < (first.made > second.made ? first : second).sources.size(); ++path) {
      const Pair earlier = pair_of(first.made >= second.made ? first.sources[path] : x,
                                   second.made >= first.made ? second.sources[path] : y);
      if (seen.insert(earlier).second) reached.push_back(earlier);
    }
  }
  for (const Pair& apart : reached) known_[apart] = false;
  return false;
}

std::vector<Serial> Lineage::twins_of(Serial container) {
  if (!has(container)) return {};
  std::vector<Serial>& members = head_of(container).members;
  std::erase_if(members, [&](Serial member) { return !object(member); });
  std::vector<Serial> twins;
  for (const Serial member : members)
    if (member != container && are_twins(container, member)) twins.push_back(member);
  return twins;
}

}  // namespace tfc::script
