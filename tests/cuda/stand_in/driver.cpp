// A mock of the functions of CUDA's driver API that tfc and its tests call. Environment variables describe the machine:
//
//   STAND_IN_ARCHITECTURE   of the GPUs: 90 for sm_90
//   STAND_IN_DRIVER         the driver's version of CUDA: 13000 for 13.0
//   STAND_IN_LARGEST_BLOCK  the most bytes that one allocation gets

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tests/cuda/stand_in/machine.h"

using namespace stand_in;

namespace {

int gpu_architecture() { return setting("STAND_IN_ARCHITECTURE", 90); }
int driver_version() { return setting("STAND_IN_DRIVER", 13000); }

template <class T>
Status answer(T* place, T value) {
  *place = value;
  return success;
}

/// For modules, functions and graphs, which hold nothing here.
Status new_handle(const char* function, void** handle) {
  const Call call(function);
  static uintptr_t count = 0;
  return answer(handle, reinterpret_cast<void*>(++count));
}

Status allocate(const char* function, void** block, size_t bytes) {
  Call call(function);
  call.needs_context();
  call.forbid_during_capture();
  if (call.status() != success) return call.status();
  if (bytes > static_cast<size_t>(setting("STAND_IN_LARGEST_BLOCK", INT_MAX))) return out_of_memory;
  if (posix_memalign(block, 256, bytes) != 0) return out_of_memory;
  std::memset(*block, 0, bytes);
  machine().gpu_of_block[*block] = current_context->gpu;
  return success;
}

Status queue_work(const char* function, void* stream) {
  Call call(function);
  call.queue_work(stream);
  return call.status();
}

Status copy(const char* function, void* to, const void* from, size_t bytes, void* stream) {
  std::memmove(to, from, bytes);
  return queue_work(function, stream);
}

/// An image from the stand-in for NVRTC reads "sm_90 13000" or "compute_90 13000", with that NVRTC's version.
Status check_image(const char* image) {
  int architecture = 0, version = 0;
  if (std::sscanf(image, "sm_%d %d", &architecture, &version) == 2) {
    const bool suits_gpu = architecture / 10 == gpu_architecture() / 10 && architecture <= gpu_architecture();
    return suits_gpu && version / 1000 <= driver_version() / 1000 ? success : no_binary_for_gpu;
  }
  if (std::sscanf(image, "compute_%d %d", &architecture, &version) == 2) {
    if (version > driver_version()) return unsupported_ptx_version;
    return architecture <= gpu_architecture() ? success : no_binary_for_gpu;
  }
  return success;  // It is from a real NVRTC.
}

}  // namespace

extern "C" {

// The machine.

Status cuInit(unsigned) { return success; }
Status cuDriverGetVersion(int* version) { return answer(version, driver_version()); }
Status cuGetErrorString(int, const char** text) { return answer<const char*>(text, "the stand-in refuses"); }
Status cuDeviceGetCount(int* count) { return answer(count, 2); }
Status cuDeviceGet(int* device, int ordinal) { return answer(device, ordinal); }
Status cuDeviceTotalMem_v2(size_t* bytes, int) { return answer(bytes, size_t{1} << 30); }

Status cuDeviceGetName(char* name, int length, int) {
  std::snprintf(name, length, "Stand-in");
  return success;
}

Status cuDeviceGetAttribute(int* value, int attribute, int) {
  enum { multiprocessors = 16, major = 75, minor = 76, most_shared_memory = 97 };
  switch (attribute) {
    case multiprocessors: return answer(value, 4);
    case major: return answer(value, gpu_architecture() / 10);
    case minor: return answer(value, gpu_architecture() % 10);
    case most_shared_memory: return answer(value, 64 << 10);
    default: return invalid_value;
  }
}

// Contexts.

Status cuDevicePrimaryCtxRetain(Context** context, int device) { return answer(context, &machine().contexts[device]); }
Status cuCtxGetCurrent(Context** context) { return answer(context, current_context); }

Status cuCtxSetCurrent(Context* context) {
  const Call call(__func__);
  return answer(&current_context, context);
}

Status cuCtxSynchronize() {
  Call call(__func__);
  call.needs_context();
  for (Stream& stream : machine().streams) {
    if (stream.is_capturing) call.violate(unsupported_during_capture, "it invalidates a capture");
    machine().finish(stream.frontier);
  }
  return call.status();
}

// Streams and events.

Status cuStreamCreate(Stream** stream, unsigned) {
  Call call(__func__);
  call.needs_context();
  *stream = &machine().streams.emplace_back();
  return call.status();
}

Status cuStreamDestroy_v2(void* stream) {
  Call call(__func__);
  call.running_stream(stream).is_destroyed = true;
  return call.status();
}

Status cuStreamSynchronize(void* stream) {
  Call call(__func__);
  call.forbid_during_capture();
  machine().finish(call.running_stream(stream).frontier);
  return call.status();
}

Status cuStreamWaitEvent(void* stream, Event* event, unsigned) {
  Call call(__func__);
  call.running_stream(stream).frontier.insert(event->frontier.begin(), event->frontier.end());
  return call.status();
}

Status cuEventCreate(Event** event, unsigned) {
  Call call(__func__);
  call.needs_context();
  *event = &machine().events.emplace_back();
  return call.status();
}

Status cuEventRecord(Event* event, void* stream) {
  Call call(__func__);
  event->frontier = call.running_stream(stream).frontier;
  return call.status();
}

Status cuEventSynchronize(Event* event) {
  Call call(__func__);
  call.forbid_during_capture();
  machine().finish(event->frontier);
  return call.status();
}

Status cuEventQuery(Event* event) {
  Call call(__func__);
  call.forbid_during_capture();
  const bool is_done = std::ranges::all_of(event->frontier, [](Work work) { return machine().work[work].is_finished; });
  return is_done ? call.status() : not_ready;
}

Status cuEventElapsedTime(float* milliseconds, Event*, Event*) { return answer(milliseconds, 1.0F); }

// Capture.

Status cuStreamBeginCapture_v2(void* stream, int) {
  Call call(__func__);
  call.running_stream(stream).is_capturing = true;
  return call.status();
}

Status cuStreamEndCapture(void* stream, void** graph) {
  Call call(__func__);
  call.stream(stream).is_capturing = false;
  *graph = stream;
  return call.status();
}

Status cuStreamIsCapturing(void* stream, int* status) {
  Call call(__func__);
  *status = call.stream(stream).is_capturing;
  return call.status();
}

Status cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return success;
}

// Memory.

Status cuMemAlloc_v2(void** block, size_t bytes) { return allocate(__func__, block, bytes); }
Status cuMemAllocManaged(void** block, size_t bytes, unsigned) { return allocate(__func__, block, bytes); }
Status cuMemHostAlloc(void** block, size_t bytes, unsigned) { return allocate(__func__, block, bytes); }

Status cuMemFree_v2(void* block) {
  Call call(__func__);
  call.needs_context();
  call.forbid_during_capture();
  machine().gpu_of_block.erase(block);
  std::free(block);
  return call.status();
}

Status cuPointerGetAttribute(int* value, int attribute, const void* pointer) {
  const Call call(__func__);
  constexpr int device_ordinal = 9;
  const auto found = machine().gpu_of_block.find(pointer);
  if (attribute != device_ordinal || found == machine().gpu_of_block.end()) return invalid_value;
  return answer(value, found->second);
}

Status cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  return copy(__func__, to, from, bytes, stream);
}
Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  return copy(__func__, to, from, bytes, stream);
}
Status cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  return copy(__func__, to, from, bytes, stream);
}

Status cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void* stream) {
  std::memset(to, value, bytes);
  return queue_work(__func__, stream);
}

// Kernels and graphs.

Status cuModuleLoadData(void** module, const char* image) {
  new_handle(__func__, module);
  return current_context ? check_image(image) : invalid_context;
}

Status cuModuleUnload(void*) { return success; }
Status cuModuleGetFunction(void** function, void*, const char*) { return new_handle(__func__, function); }
Status cuFuncSetAttribute(void*, int, int) { return success; }

Status cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void* stream, void**,
                      void**) {
  return queue_work(__func__, stream);
}

Status cuTensorMapEncodeTiled(void*, int, unsigned, const void*, const void*, const void*, const void*, const void*,
                              int, int, int, int) {
  return current_context ? success : invalid_context;
}

Status cuGraphCreate(void** graph, unsigned) { return new_handle(__func__, graph); }
Status cuGraphDestroy(void*) { return success; }
Status cuGraphAddKernelNode_v2(void** node, void*, const void*, size_t, const void*) {
  return new_handle(__func__, node);
}
Status cuGraphInstantiateWithFlags(void** exec, void*, unsigned long long) { return new_handle(__func__, exec); }
Status cuGraphExecDestroy(void*) { return success; }
Status cuGraphExecKernelNodeSetParams_v2(void*, void*, const void*) { return success; }
Status cuGraphLaunch(void*, void* stream) { return queue_work(__func__, stream); }

}  // extern "C"
