#pragma once

// A framework such as PyTorch calls a compiled function as one of its own ops. It expects the work on its stream, and
// the results in memory from its own allocator. If it is capturing that stream into a CUDA graph, the graph keeps every
// address that the call uses, so then the temporaries come from that allocator too.

#include <mutex>

#include "runtime/memory/array.h"
#include "tfc/function_ref.h"

namespace tfc::rt {

/// While it lives, the Plans that this thread runs are part of such an op.
class HostedCall {
 public:
  /// Gives memory for this many elements, aligned to 64 bytes, which the host takes back when the Storage goes.
  using Allocator = FunctionRef<std::shared_ptr<Storage>(DType dtype, int64_t count)>;

  /// On a GPU, it first raises the error of any check that an earlier op is known to have failed.
  HostedCall(Device device, void* stream, Allocator allocator);
  ~HostedCall();
  HostedCall(const HostedCall&) = delete;
  HostedCall& operator=(const HostedCall&) = delete;

  /// Null outside one.
  static const HostedCall* current();

  Device device() const { return device_; }
  bool is_captured() const { return is_captured_; }
  std::shared_ptr<Storage> allocate(DType dtype, size_t bytes) const;

 private:
  Device device_;
  Allocator allocator_;
  const HostedCall* outer_;
  bool is_captured_ = false;
  /// A GPU's queue is on one stream at a time, so ops from several threads take turns at it.
  std::unique_lock<std::recursive_mutex> turn_;
};

}  // namespace tfc::rt
