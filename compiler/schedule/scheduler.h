#pragma once

// Estimates and schedules the clusters of one program, each distinct one once.

#include "compiler/cluster/cluster_key.h"
#include "compiler/schedule/schedule.h"

namespace tfc::compiler {

/// How one cluster came to be scheduled as it is.
struct Choice {
  std::string key;  ///< See `tuning_key`. Only for a product, or if the Preferences keep alternatives.
  Candidate chosen;
  bool is_product = false;
  size_t kernels = 1;                     ///< That the Plan has for the cluster.
  std::vector<Candidate> alternatives{};  ///< All, best first, if the Preferences keep them.
};

class Scheduler {
 public:
  Scheduler(const Context& context, const Preferences& preferences) : context_(context), preferences_(preferences) {}

  /// The estimate of its best candidate, and infinite if none fits the device.
  double seconds(const Cluster& cluster);

  struct Scheduled {
    Launches launches;  ///< One, perhaps with others that prepare or finish its work.
    std::shared_ptr<const Choice> choice;
    /// Whether the library comes first. The launches are then for a machine that lacks it.
    bool prefers_library = false;
  };
  Scheduled schedule(const Cluster& cluster);

 private:
  const Context& context_;
  const Preferences& preferences_;
  std::unordered_map<ClusterKey, double, ClusterKey::Hash> seconds_;
  std::unordered_map<ClusterKey, Scheduled, ClusterKey::Hash> scheduled_;
};

}  // namespace tfc::compiler
