#pragma once

// What a cluster's surveys say about how its threads should be laid over its elements.

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

class AccessPattern {
 public:
  /// Of the items that run for each element.
  AccessPattern(const Context& context, const Cluster& cluster);
  AccessPattern(const Context& context, const Survey& survey);

  /// About how many memory transactions neighbouring threads cause if their elements are `step` apart. Reads that stay
  /// the same when the index moves by `loop_step` are left out, as they move out of that loop.
  int64_t cost_of_step(const ir::Size& step, const ir::Size& loop_step = 0) const;
  /// How many runs of `unit` elements make up a short axis that one thread should take whole, or 1.
  int short_axis(const ir::Size& unit = 1) const;
  /// The shortest longer axis, in runs of `unit` elements, that divides `total` and by which indices are divided.
  std::optional<ir::Size> inner_axis(const ir::Size& total, const ir::Size& unit = 1) const;
  /// Whether no read's position depends on data or on a mask.
  bool is_regular() const;
  /// Whether a large buffer is read so that threads with `vector` neighbours each would not find theirs in aligned
  /// runs.
  bool reads_off_vectors(int vector) const;
  /// How many elements fill a GPU's widest access.
  int wide_elements() const;
  /// The elements of the largest buffer that is read.
  int64_t footprint() const;
  /// The surveys' cost for one element.
  int64_t work() const;

 private:
  const ir::Graph& graph_;
  std::vector<const Survey*> surveys_;
  ir::Values stores_;
};

/// Whether neighbours along the last axis are cheaper to read together than along the one before.
bool is_row_major(const Context& context, ir::Value matrix);

bool divides(const ir::Size& part, const ir::Size& whole);
/// The least power of two that is at least `value`, within the bounds.
int power_of_two(int64_t value, int low, int high);

}  // namespace tfc::compiler
