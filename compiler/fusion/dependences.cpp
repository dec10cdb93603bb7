#include "compiler/fusion/dependences.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace tfc::compiler {

void Dependences::add(int user, const std::vector<int>& needs) {
  for (const int need : needs) {
    std::vector<int>& users = edges_[need].users;
    if (need == user || (!users.empty() && users.back() == user)) continue;
    edges_[user].needs.push_back(need);
    users.push_back(user);
  }
}

void Dependences::move(int from, int to) {
  const Edges moved = std::exchange(edges_[from], {});
  for (const int need : moved.needs) std::erase(edges_[need].users, from);
  add(to, moved.needs);
  for (const int user : moved.users) {
    std::erase(edges_[user].needs, from);
    add(user, {to});
  }
}

bool Dependences::leads_to(int cluster, const std::vector<int>& others) const {
  constexpr size_t most_visited = 256;
  std::unordered_set<int> seen;
  for (std::vector<int> pending = edges_[cluster].users; !pending.empty();) {
    const int next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    if (seen.size() > most_visited || edges_[next].users.size() > most_visited ||
        std::ranges::binary_search(others, next))
      return true;
    pending.insert(pending.end(), edges_[next].users.begin(), edges_[next].users.end());
  }
  return false;
}

}  // namespace tfc::compiler
