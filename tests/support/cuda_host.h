#pragma once

// The CUDA calls that a host program makes for itself, beside tfc's. Tests use them on a real GPU, and on the mock
// driver in tests/cuda/stand_in.

#include <cstddef>
#include <cstdint>

#include "runtime/cuda/api.h"
#include "runtime/cuda/thread_state.h"
#include "tfc/interop.h"

namespace tfc::test {

namespace cu = rt::cu;

/// The functions of the driver that tfc itself does not call. The mock lacks cuLaunchHostFunc.
struct HostApi {
  rt::SharedLibrary library{"libcuda.so.1"};

  cu::Status (*destroy_stream)(cu::Stream) = library["cuStreamDestroy_v2"];
  cu::Status (*begin_capture)(cu::Stream, int mode) = library["cuStreamBeginCapture_v2"];
  cu::Status (*end_capture)(cu::Stream, cu::Graph*) = library["cuStreamEndCapture"];
  cu::Status (*allocate_managed)(void**, size_t, unsigned flags) = library["cuMemAllocManaged"];
  cu::Status (*queue_host_function)(cu::Stream, void (*)(void*), void*) = library["cuLaunchHostFunc"];
};

inline const HostApi& host_api() {
  static const HostApi api;
  return api;
}

inline const auto per_thread_stream = reinterpret_cast<cu::Stream>(cu::per_thread_stream);

/// tfc must have started the driver.
inline cu::Context primary_context(int gpu = 0) {
  cu::Context context = nullptr;
  cu::check(cu::api().retain_primary_context(&context, gpu), "start the GPU");
  return context;
}

inline cu::Context current_context() {
  cu::Context context = nullptr;
  cu::check(cu::api().get_context(&context), "tell the current context");
  return context;
}

/// A non-blocking stream on the first GPU, which the host program owns.
class HostStream {
 public:
  HostStream() {
    constexpr unsigned non_blocking = 1;
    const rt::ContextScope scope(primary_context());
    cu::check(cu::api().create_stream(&stream_, non_blocking), "create a stream");
  }
  ~HostStream() {
    const rt::ContextScope scope(primary_context());
    host_api().destroy_stream(stream_);
  }
  HostStream(const HostStream&) = delete;
  HostStream& operator=(const HostStream&) = delete;

  operator cu::Stream() const { return stream_; }

 private:
  cu::Stream stream_ = nullptr;
};

/// Makes tfc queue its work on this stream until the end of the scope.
class StreamScope {
 public:
  explicit StreamScope(cu::Stream stream) { use_stream(stream, "cuda"); }
  ~StreamScope() { use_own_stream("cuda"); }
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
};

/// Captures a stream into a CUDA graph until the end of the scope. It uses the global mode, which forbids the most
/// calls.
class Capture {
 public:
  explicit Capture(cu::Stream stream) : stream_(stream) {
    constexpr int global_mode = 0;
    cu::check(host_api().begin_capture(stream_, global_mode), "begin a capture");
  }
  ~Capture() {
    cu::Graph graph = nullptr;
    if (host_api().end_capture(stream_, &graph) == cu::success) cu::api().destroy_graph(graph);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// False once a forbidden call has invalidated the capture.
  bool is_intact() const {
    constexpr int active = 1;
    int status = 0;
    return cu::api().capture_status(stream_, &status) == cu::success && status == active;
  }

 private:
  rt::ContextScope scope_{primary_context()};
  cu::Stream stream_;
};

/// DLPack 0.x's DLManagedTensor, as a vector of f32 in CUDA's managed memory.
struct DlpackVector {
  void* data;
  int32_t device_type = 13;  // kDLCUDAManaged
  int32_t device_index = 0;
  int32_t rank = 1;
  uint8_t type_code = 2;  // kDLFloat
  uint8_t bits = 32;
  uint16_t lanes = 1;
  int64_t* shape;
  int64_t* strides = nullptr;
  uint64_t byte_offset = 0;
  void* context = nullptr;
  void (*deleter)(DlpackVector*) = nullptr;

  DLManagedTensor* as_dlpack() { return reinterpret_cast<DLManagedTensor*>(this); }
  static DlpackVector* of(DLManagedTensor* managed) { return reinterpret_cast<DlpackVector*>(managed); }
};

inline void* new_managed_memory(size_t bytes, int gpu = 0) {
  constexpr unsigned attach_globally = 1;
  const rt::ContextScope scope(primary_context(gpu));
  void* block = nullptr;
  cu::check(host_api().allocate_managed(&block, bytes, attach_globally), "allocate managed memory");
  return block;
}

}  // namespace tfc::test
