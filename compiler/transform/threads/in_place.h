#pragma once

// This folder has the passes on the code that one thread runs: the body of a `tabulate`, a `thread_sum` or a `launch`.
// It may use what compiler/transform may: see transform/simplify.h.
//
// This header says what one thread can hold, and when an update of a tensor may take that tensor's memory.

#include <map>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// A thread's tensor that passes through control flow is held in registers up to the first size, and in local memory up
/// to the second.
inline constexpr int64_t most_thread_elements = 64, most_local_elements = 2048;

/// Whether its size is fixed, and no larger than that.
bool has_at_most(const Type& type, int64_t elements);
/// Whether one thread can run the region.
bool fits_one_thread(const Graph& graph, const Region& region);
/// Whether it is a gather or slice that a thread can hold, and so needs its operand no longer than it takes to run.
bool is_read_at_once(const Graph& graph, Value v);

/// Scatters, loops and branches each make a new *version* of a tensor from an old one.
class Versions {
 public:
  explicit Versions(const Graph& graph);

  /// Whether the old version is needed by nothing after this scatter or loop has begun.
  bool ends_at(Value version, Value op) const { return ends_at(version, {op, graph_[op].parent}); }
  /// The older version whose memory this one can take, or no_value.
  Value predecessor(Value version) const;
  /// Whether each round of the loop can make its next carry in the memory of the last.
  bool is_carried_in_place(Value loop, int carry) const;

 private:
  /// A use as an operand of `op`, or, where `op` is no_value, as a result of the region.
  struct Use {
    Value op;
    RegionId region;
    bool operator==(const Use&) const = default;
  };

  bool ends_at(Value version, Use last) const;
  bool comes_before(Value read, Use last) const;
  bool are_in_other_branches(RegionId first, RegionId second) const;
  /// The version from outside a branch whose memory holds this result of the branch, or no_value.
  Value entry_to(RegionId branch, int result) const;

  const Graph& graph_;
  std::vector<std::vector<Use>> uses_;
  Values owners_;  ///< The op of each region.
  mutable std::map<Value, Value> predecessors_;
};

}  // namespace tfc::ir
