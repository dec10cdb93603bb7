#pragma once

// The part of CUDA's driver API that tfc uses, declared here so that building needs no toolkit. Device addresses are
// 64-bit integers in cuda.h, which pass just as pointers do.

#include <cstddef>
#include <cstdint>

#include "runtime/cuda/shared_library.h"

namespace tfc::rt::cu {

using Status = int;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

inline constexpr Status success = 0;
inline constexpr Status out_of_memory = 2;
inline constexpr Status implicit_capture = 906;
inline constexpr int attribute_processors = 16;
inline constexpr int attribute_major = 75;
inline constexpr int attribute_minor = 76;
inline constexpr int attribute_most_shared_memory = 97;
inline constexpr int function_most_dynamic_shared_memory = 8;
inline constexpr unsigned event_without_timing = 2;
inline constexpr int pointer_attribute_gpu = 9;
inline constexpr int not_capturing = 0;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr int swizzle_128_bytes = 3;
inline constexpr int promote_128_bytes = 2;
inline constexpr uintptr_t per_thread_stream = 2;

/// CUDA_KERNEL_NODE_PARAMS_v2
struct KernelNode {
  Function function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** parameters;
  void** extra = nullptr;
  void* kernel = nullptr;
  Context context = nullptr;
};

struct Api {
  SharedLibrary library{"libcuda.so.1"};

  Status (*init)(unsigned flags) = library["cuInit"];
  Status (*driver_version)(int*) = library["cuDriverGetVersion"];
  Status (*error_string)(Status, const char**) = library["cuGetErrorString"];
  Status (*device_count)(int*) = library["cuDeviceGetCount"];
  Status (*device_get)(int* device, int ordinal) = library["cuDeviceGet"];
  Status (*device_name)(char*, int length, int device) = library["cuDeviceGetName"];
  Status (*device_attribute)(int*, int attribute, int device) = library["cuDeviceGetAttribute"];
  Status (*device_memory)(size_t*, int device) = library["cuDeviceTotalMem_v2"];
  Status (*retain_primary_context)(Context*, int device) = library["cuDevicePrimaryCtxRetain"];
  Status (*get_context)(Context*) = library["cuCtxGetCurrent"];
  Status (*set_context)(Context) = library["cuCtxSetCurrent"];
  Status (*wait_for_context)() = library["cuCtxSynchronize"];

  Status (*create_stream)(Stream*, unsigned flags) = library["cuStreamCreate"];
  Status (*wait_for_stream)(Stream) = library["cuStreamSynchronize"];
  Status (*capture_status)(Stream, int*) = library["cuStreamIsCapturing"];
  Status (*exchange_capture_mode)(int*) = library["cuThreadExchangeStreamCaptureMode"];
  Status (*create_event)(Event*, unsigned flags) = library["cuEventCreate"];
  Status (*record_event)(Event, Stream) = library["cuEventRecord"];
  Status (*wait_for_event)(Event) = library["cuEventSynchronize"];
  Status (*query_event)(Event) = library["cuEventQuery"];
  Status (*queue_after_event)(Stream, Event, unsigned flags) = library["cuStreamWaitEvent"];
  Status (*milliseconds_between)(float*, Event start, Event end) = library["cuEventElapsedTime"];

  Status (*allocate)(void**, size_t) = library["cuMemAlloc_v2"];
  Status (*free)(void*) = library["cuMemFree_v2"];
  Status (*allocate_pinned)(void**, size_t, unsigned flags) = library["cuMemHostAlloc"];
  Status (*pointer_attribute)(void* value, int attribute, const void* pointer) = library["cuPointerGetAttribute"];
  Status (*upload)(void* to, const void* from, size_t, Stream) = library["cuMemcpyHtoDAsync_v2"];
  Status (*download)(void* to, const void* from, size_t, Stream) = library["cuMemcpyDtoHAsync_v2"];
  Status (*copy)(void* to, const void* from, size_t, Stream) = library["cuMemcpyDtoDAsync_v2"];
  Status (*fill)(void* to, unsigned char, size_t, Stream) = library["cuMemsetD8Async"];

  Status (*load_module)(Module*, const void* image) = library["cuModuleLoadData"];
  Status (*unload_module)(Module) = library["cuModuleUnload"];
  Status (*get_function)(Function*, Module, const char* name) = library["cuModuleGetFunction"];
  Status (*set_function_attribute)(Function, int attribute, int value) = library["cuFuncSetAttribute"];
  Status (*launch)(Function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, Stream, void** parameters,
                   void** extra) = library["cuLaunchKernel"];
  Status (*encode_tensor_map)(void* map, int type, unsigned rank, const void* data, const int64_t* extents,
                              const int64_t* strides, const unsigned* box, const unsigned* steps, int interleave,
                              int swizzle, int cache_promotion, int fill) = library["cuTensorMapEncodeTiled"];

  Status (*create_graph)(Graph*, unsigned flags) = library["cuGraphCreate"];
  Status (*destroy_graph)(Graph) = library["cuGraphDestroy"];
  Status (*add_kernel_node)(GraphNode*, Graph, const GraphNode* after, size_t count,
                            const KernelNode*) = library["cuGraphAddKernelNode_v2"];
  Status (*instantiate)(GraphExec*, Graph, unsigned long long flags) = library["cuGraphInstantiateWithFlags"];
  Status (*destroy_exec)(GraphExec) = library["cuGraphExecDestroy"];
  Status (*update_kernel_node)(GraphExec, GraphNode, const KernelNode*) = library["cuGraphExecKernelNodeSetParams_v2"];
  Status (*launch_graph)(GraphExec, Stream) = library["cuGraphLaunch"];
};

/// Its functions may be called only if its library is usable.
const Api& api();

[[noreturn]] void raise(Status status, const char* action);

/// `action` completes "CUDA cannot ...".
inline void check(Status status, const char* action) {
  if (status != success) [[unlikely]]
    raise(status, action);
}

/// These belong to the current context, and last as long as the process.
Event new_event(unsigned flags);
std::byte* new_pinned_memory(size_t bytes);

}  // namespace tfc::rt::cu
