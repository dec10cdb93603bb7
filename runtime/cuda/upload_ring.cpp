#include "runtime/cuda/upload_ring.h"

#include <cstring>

#include "runtime/cuda/thread_state.h"

namespace tfc::rt {

UploadRing::UploadRing() : memory_(cu::new_pinned_memory(parts * most_staged_bytes)) {
  for (cu::Event& event : drained_) event = cu::new_event(cu::event_without_timing);
}

const void* UploadRing::stage(const void* from, size_t bytes, cu::Stream stream) {
  if (used_ + bytes > most_staged_bytes) {
    const RelaxedCaptureScope relaxed;
    cu::check(cu::api().record_event(drained_[part_], stream), "record an event");
    cu::check(cu::api().wait_for_event(drained_[(part_ + 1) % parts]), "wait for the GPU");
    part_ = (part_ + 1) % parts;
    used_ = 0;
  }
  std::byte* staged = memory_ + part_ * most_staged_bytes + used_;
  used_ += (bytes + 63) / 64 * 64;
  return std::memcpy(staged, from, bytes);
}

}  // namespace tfc::rt
