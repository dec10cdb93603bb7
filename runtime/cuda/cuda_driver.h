#pragma once

// runtime/cuda/ is the Driver for NVIDIA's GPUs. It loads NVIDIA's libraries at run time (api.h, blas.h), keeps each
// GPU's work in order across streams (work_stream.h), and replays recurring launches as CUDA graphs (launch_queue.h).
// It compiles nothing: NVRTC belongs to compiler/backend/cuda/. The folder may use all of runtime/ but files/.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cuda/gpus.h"
#include "runtime/device/driver.h"
#include "tfc/function_ref.h"

namespace tfc::rt {

/// Starts GPU `index` at first use. Fails, saying what is missing, where it cannot be used.
Driver& cuda_driver(int index);

/// Queues all later work on the caller's stream, or without one on the driver's own, behind what is queued so far.
/// This replaces the earlier choice of the same `lender`.
void use_cuda_stream(int index, std::optional<void*> stream, const void* lender = nullptr);
/// Undoes `lender`'s choice, so that its stream may be destroyed. The latest choice of any other lender holds again.
void take_back_cuda_stream(int index, const void* lender) noexcept;
/// Makes work that this thread puts on the stream in use come after all that tfc has queued.
void join_cuda_stream(int index);
/// The same for any stream of the caller's.
void order_cuda_stream(int index, void* stream);
/// Makes all of tfc's later work wait for the event.
void queue_after_cuda_event(int index, void* event);
/// Runs `work` with the GPU's context current.
void with_cuda_context(int index, FunctionRef<void()> work);
/// The stream that carries the work now.
void* cuda_stream(int index);

/// These two surround a HostedCall. The first queues all later work on the host's stream, and tells whether that is
/// being captured.
bool begin_hosted_work(int index, void* stream);
void end_hosted_work(int index) noexcept;

/// Lets go of `memory` once the work on all of the GPU's streams is done, and waits for that. CUDA allows no such wait
/// while a stream is being captured, so then `memory` is kept until a later call.
void release_after_all_streams(int index, std::shared_ptr<const void> memory) noexcept;

/// How long the GPU takes over the work that `queue` gives it. Waits for that work.
double gpu_seconds(int index, FunctionRef<void()> queue);

/// `image` is a cubin or PTX. The kernel's group memory is dynamic, `group_bytes` in all.
std::shared_ptr<LoadedKernel> load_cuda_kernel(int index, std::string_view image, const std::string& entry,
                                               int group_size, int64_t group_bytes);

}  // namespace tfc::rt
