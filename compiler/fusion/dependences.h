#pragma once

// Which clusters of a Block must run before which. A cluster is named by its index in the Block.

#include <vector>

namespace tfc::compiler {

class Dependences {
 public:
  /// Makes room for the next cluster.
  void add_cluster() { edges_.emplace_back(); }
  /// Records that `needs` run before `user`. It ignores `user` itself among them.
  void add(int user, const std::vector<int>& needs);
  /// Gives `to` all the needs and users of `from`, which is left with none.
  void move(int from, int to);

  const std::vector<int>& needs(int cluster) const { return edges_[cluster].needs; }
  const std::vector<int>& users(int cluster) const { return edges_[cluster].users; }

  /// Whether one of `others`, which are in ascending order, depends on the cluster. A search that takes too long gives
  /// true, which is the safe answer.
  bool leads_to(int cluster, const std::vector<int>& others) const;

 private:
  struct Edges {
    std::vector<int> needs, users;
  };
  std::vector<Edges> edges_;
};

}  // namespace tfc::compiler
