#include "compiler/sim/ordering.h"

#include <algorithm>

namespace tfc::sim {

Knowledge Ordering::join(Knowledge a, Knowledge b) {
  if (a < b) std::swap(a, b);
  if (b == 0 || a == b || nodes_[a].parts[0] == b || nodes_[a].parts[1] == b) return a;
  // Neighbouring lanes mostly learn the same.
  if (nodes_.back().is_release || nodes_.back().parts != std::array{a, b})
    nodes_.push_back({std::max(nodes_[a].time, nodes_[b].time), {a, b}});
  return static_cast<Knowledge>(nodes_.size() - 1);
}

Knowledge Ordering::published_at(const void* address) const {
  const auto found = published_.find(address);
  return found == published_.end() ? 0 : found->second;
}

void Ordering::release(const void* address, const Viewpoint& from, bool continues) {
  nodes_.push_back({tick(), {from.knowledge, continues ? published_at(address) : 0}, true, from});
  published_[address] = static_cast<Knowledge>(nodes_.size() - 1);
}

bool Ordering::was_released(ThreadId thread, Time time, Knowledge known) {
  const auto covers = [&](const Node& node) {
    return node.is_release && time < node.time && (node.from.thread == thread || node.from.has_met(thread, time));
  };
  Knowledge& witness = witnesses_[uint64_t{known} << 32 | thread / 32];
  if (covers(nodes_[witness])) return true;

  ++searches_;
  pending_.assign(1, known);
  for (size_t next = 0; next < pending_.size(); ++next) {
    Node& node = nodes_[pending_[next]];
    if (node.time <= time || node.last_search == searches_) continue;
    node.last_search = searches_;
    if (covers(node)) {
      witness = pending_[next];
      return true;
    }
    pending_.insert(pending_.end(), node.parts.begin(), node.parts.end());
  }
  return false;
}

}  // namespace tfc::sim
