#pragma once

// Tells when two clusters are the same work on other buffers, as the layers of a model are, so that one schedule and
// one kernel can serve both.

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

class ClusterKey {
 public:
  ClusterKey(const Context& context, const Cluster& cluster);

  /// Every value that the cluster computes or reads. Equal keys list those that correspond in the same places.
  const ir::Values& values() const { return values_; }
  bool operator==(const ClusterKey& other) const { return words_ == other.words_ && sizes_ == other.sizes_; }

  struct Hash {
    size_t operator()(const ClusterKey& key) const;
  };

 private:
  class Writer;

  std::vector<int64_t> words_;
  ir::Sizes sizes_;
  ir::Values values_;
};

}  // namespace tfc::compiler
