#pragma once

// Which accesses happen before which. A launch has one clock, which ticks at each barrier and release. Barriers need no
// more than the time of the last one. What acquires have taught a thread is a node in a graph of releases, which makes
// synchronising cheap, and leaves the cost to the few accesses that rely on it.

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace tfc::sim {

using Time = uint32_t;
/// Its group times the group's size, plus its place in the group.
using ThreadId = uint32_t;
/// A set of releases. 0 is the empty one.
using Knowledge = uint32_t;

/// A thread at one moment.
struct Viewpoint {
  ThreadId thread;
  ThreadId subgroup_begin, subgroup_end;
  ThreadId group_begin, group_end;
  Time subgroup_synced, group_synced;  ///< The times of their last barriers.
  Knowledge knowledge;

  /// Whether barriers alone order all that `other` did at `time` before this.
  bool has_met(ThreadId other, Time time) const {
    return (time < group_synced && other >= group_begin && other < group_end) ||
           (time < subgroup_synced && other >= subgroup_begin && other < subgroup_end);
  }
};

class Ordering {
 public:
  Time now() const { return now_; }
  /// Gives a time after everything so far.
  Time tick() { return ++now_; }

  bool happens_before(ThreadId thread, Time time, const Viewpoint& later) {
    return thread == later.thread || later.has_met(thread, time) ||
           (later.knowledge != 0 && was_released(thread, time, later.knowledge));
  }

  Knowledge join(Knowledge a, Knowledge b);
  /// What a thread that acquires from this address comes to know.
  Knowledge published_at(const void* address) const;
  /// An atomic update `continues` what was released there before, and a store replaces it.
  void release(const void* address, const Viewpoint& from, bool continues);
  void overwrite(const void* address) {
    if (!published_.empty()) published_.erase(address);
  }
  bool has_releases() const { return nodes_.size() > 1; }

 private:
  /// A release, or the union of two sets.
  struct Node {
    Time time = 0;  ///< Of the latest release in it.
    std::array<Knowledge, 2> parts{};
    bool is_release = false;
    Viewpoint from{};
    uint64_t last_search = 0;
  };

  bool was_released(ThreadId thread, Time time, Knowledge known);

  Time now_ = 1;
  std::vector<Node> nodes_{1};
  std::unordered_map<const void*, Knowledge> published_;
  /// For a set and a run of threads, the release that answered last time.
  std::unordered_map<uint64_t, Knowledge> witnesses_;
  std::vector<Knowledge> pending_;
  uint64_t searches_ = 0;
};

}  // namespace tfc::sim
