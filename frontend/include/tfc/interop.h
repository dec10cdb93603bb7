#pragma once

// Sharing memory and streams with the program around tfc, without copies. See also `borrow`.

#include "tfc/creation.h"
#include "tfc/variable.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tfc {

/// A variable that lives in the caller's contiguous memory, so that assigning it writes there. Its sizes are fixed. A
/// result is computed in place if the memory is aligned to 64 bytes, and is otherwise copied there. After a call that
/// failed, the memory may hold anything.
Variable borrow_variable(void* data, DType dtype, std::vector<int64_t> shape, BorrowOptions options = {},
                         Location where = Location::current());

/// A tensor's memory on its device, for reading while the tensor lives. On a GPU, work may still be queued for it.
struct Memory {
  const void* data;
  std::vector<int64_t> strides;  ///< In elements.
};
Memory memory_of(const Tensor& x, Location where = Location::current());

/// DLPack 1.x, marked read-only. A tensor with a negative stride is copied, since few consumers take one. The consumer
/// calls the deleter. On a GPU the tensor is ready for work on the current stream, and the deleter waits for all of
/// the GPU's streams.
DLManagedTensorVersioned* to_dlpack(const Tensor& x, Location where = Location::current());
/// The struct of DLPack 0.x. It cannot say so, but the consumer must not write.
DLManagedTensor* to_legacy_dlpack(const Tensor& x, Location where = Location::current());

/// These call the deleter once tfc is done with the memory, or at once if they refuse the tensor. CUDA's managed
/// memory becomes a tensor on the GPU that it was allocated for.
Tensor from_dlpack(DLManagedTensorVersioned* managed, Location where = Location::current());
Tensor from_dlpack(DLManagedTensor* managed, Location where = Location::current());

/// Queues all later work for this GPU, from any thread, on the caller's `cudaStream_t`, behind the work queued so far.
/// The stream must live until another takes its place. With `cudaStreamPerThread`, each thread's work goes on that
/// thread's stream, behind the earlier work of all threads. Work is refused while the stream is being captured.
void use_stream(void* stream, Device device = default_device(), Location where = Location::current());
/// Goes back to tfc's own stream, which stays in order with CUDA's default one.
void use_own_stream(Device device = default_device(), Location where = Location::current());

}  // namespace tfc
