#pragma once

// CUDA keeps some state for each thread. That state is the host program's, so tfc changes it only for a scope.

#include "runtime/cuda/api.h"

namespace tfc::rt {

/// Makes a context current while it lives. The current context is also the host program's choice of GPU, so the thread
/// gets back the one that it had, or none.
class ContextScope {
 public:
  explicit ContextScope(cu::Context context) {
    cu::check(cu::api().get_context(&outer_), "use the GPU from this thread");
    has_changed_ = outer_ != context;
    if (has_changed_) cu::check(cu::api().set_context(context), "use the GPU from this thread");
  }
  ~ContextScope() {
    if (has_changed_) cu::api().set_context(outer_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  cu::Context outer_ = nullptr;
  bool has_changed_ = false;
};

/// While the host program captures any stream into a graph, CUDA by default fails a call that allocates or waits, and
/// the capture with it. No graph needs to hold those of tfc, so it makes such calls in this scope, which allows them.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope() { cu::check(cu::api().exchange_capture_mode(&mode_), "use the GPU from this thread"); }
  ~RelaxedCaptureScope() { cu::api().exchange_capture_mode(&mode_); }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;

 private:
  int mode_ = cu::capture_mode_relaxed;
};

}  // namespace tfc::rt
