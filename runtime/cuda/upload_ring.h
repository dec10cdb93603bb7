#pragma once

#include <array>
#include <cstddef>

#include "runtime/cuda/api.h"

namespace tfc::rt {

/// Copies up to this size go by way of pinned memory, so that the host need not wait for an upload.
inline constexpr size_t most_staged_bytes = size_t{1} << 20;

/// Pinned memory in parts that take turns. A part is used again once the GPU has read all that was in it.
class UploadRing {
 public:
  UploadRing();

  /// A pinned copy, for an upload that goes on `stream` next.
  const void* stage(const void* from, size_t bytes, cu::Stream stream);

 private:
  static constexpr size_t parts = 4;

  std::byte* memory_;
  std::array<cu::Event, parts> drained_{};
  size_t part_ = 0;
  size_t used_ = 0;
};

}  // namespace tfc::rt
