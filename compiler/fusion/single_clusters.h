#pragma once

// The cluster that an op would have to itself, with all that it reads through the values that are inlined into it.
// Fusion starts from these.

#include <functional>

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

class SingleClusters {
 public:
  /// `fuse_region` gives the Block of a cond's branch or a loop's body.
  SingleClusters(const Context& context, std::function<Block(ir::RegionId)> fuse_region)
      : context_(context), graph_(context.graph), placement_(context.placement), fuse_region_(std::move(fuse_region)) {}

  /// For a realised op, or for a value in a register that needs a buffer too.
  Cluster of_op(ir::Value v) const;
  /// For an op that the host computes in its registers.
  Cluster of_host_step(ir::Value v) const;

 private:
  Cluster surveyed_cluster(ir::Value v, Cluster::Kind kind, const ir::Size& rows = 1,
                           const std::optional<ir::Size>& columns = std::nullopt) const;
  Cluster collective(ir::Value v) const;
  Cluster user_kernel(ir::Value v) const;
  Cluster control_flow(ir::Value v) const;

  /// Records an operand that goes to `receiver`: in a register if that is on the host, and otherwise in a buffer.
  void add_operand(Cluster& cluster, ir::Value x, ir::Value receiver) const;
  /// Follows inlined values down to buffers and host values.
  void collect(Cluster& cluster, ir::Values pending) const;
  bool defines_size(ir::Value v) const;
  /// What an op's code depends on: its operands after the first `skipped`, its captures, and the definitions of its
  /// sizes.
  ir::Values inlined_operands(ir::Value v, size_t skipped) const;

  const Context& context_;
  const ir::Graph& graph_;
  const Placement& placement_;
  std::function<Block(ir::RegionId)> fuse_region_;
};

}  // namespace tfc::compiler
