#pragma once

// A launch costs the host microseconds, and a CUDA graph of many costs about as much as one. So the launches of a Plan
// are held back, and a sequence of kernels that keeps coming is replayed as a graph.

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/api.h"
#include "runtime/cuda/work_stream.h"

namespace tfc::rt {

struct GpuFunction {
  cu::Function handle = nullptr;
  unsigned group_size = 0;
  unsigned group_bytes = 0;

  bool operator==(const GpuFunction&) const = default;
};

/// Launches on a GPU's stream. The caller locks, and flushes before it puts anything else on that stream.
class LaunchQueue {
 public:
  explicit LaunchQueue(const WorkStream& stream);
  ~LaunchQueue();

  void launch(const GpuFunction& function, unsigned groups, std::span<const uint64_t> arguments);
  /// False if the launches that are held must be flushed before one of this Plan joins them.
  bool can_hold(uint64_t plan) const;
  /// Makes no call to CUDA.
  void hold(uint64_t plan, const GpuFunction& function, unsigned groups, std::span<const uint64_t> arguments);
  void flush() {
    if (!held_.launches.empty()) issue_held();
  }
  /// Drops the graphs that use a function which is about to be unloaded.
  void forget(cu::Function function);

 private:
  struct HeldLaunch {
    GpuFunction function;
    unsigned groups;
    unsigned first_argument;
    unsigned argument_count;
  };
  struct Batch {
    std::vector<HeldLaunch> launches;
    std::vector<uint64_t> arguments;

    std::span<const uint64_t> arguments_of(size_t launch) const;
    bool same_launch(const Batch& other, size_t launch) const;
  };
  struct Replay;
  /// What is known of one Plan's sequence of kernels.
  struct Sequence {
    std::vector<GpuFunction> functions;
    int64_t uses = 0;
    uint64_t last_use = 0;
    std::array<uint64_t, 8> recent_arguments{};  ///< Hashes.
    std::vector<std::unique_ptr<Replay>> replays;
  };

  void issue_held();
  Sequence& held_sequence();
  Replay& replay_for(Sequence& sequence);
  std::unique_ptr<Replay> record();
  cu::KernelNode node_of(const GpuFunction& function, unsigned groups, std::span<const uint64_t> arguments);
  cu::KernelNode held_node(size_t launch);

  const cu::Api& api_ = cu::api();
  const WorkStream& stream_;
  uint64_t plan_ = 0;
  Batch held_;
  std::vector<void*> parameters_;
  std::unordered_map<uint64_t, Sequence> sequences_;
  uint64_t clock_ = 0;
};

}  // namespace tfc::rt
