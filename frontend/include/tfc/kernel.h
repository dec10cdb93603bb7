#pragma once

// Kernels that run on every device: a grid of groups of threads. Threads read any tensor by indexing it, and write only
// variables. A group that has started keeps running. So if groups number themselves with an atomic counter, each may
// wait for one with a lower number.

#include "tfc/control_flow.h"

namespace tfc {

/// What the function being traced will run on, or outside `jit` the default device.
struct Target {
  enum class Kind : uint8_t { cpu, gpu };

  Kind kind;
  int subgroup_size;
  int max_group_size;
  int64_t group_memory;  ///< Bytes that a group's buffers may take.
  int processors;  ///< A GPU's multiprocessors. On a CPU it is a fixed number, so that results never vary with it.
};
Target target();
/// A tile size or the like that `TFC_TUNE="name=value,..."` overrides, to try other values without a rebuild.
int tuned(const char* name, int standard);

struct Thread {
  Tensor group;          ///< i64. This and `thread` count in row-major order.
  Tensor thread;         ///< i32, within the group.
  Tensor lane;           ///< i32, within the subgroup.
  Tensor subgroup;       ///< i32, within the group.
  Tensors group_index;   ///< One for each axis of the grid.
  Tensors thread_index;  ///< One for each axis of the group.
};

struct KernelOptions {
  std::string name = "kernel";
  /// Leaves out all bounds checks, and negative indices no longer count from the end.
  bool unchecked = false;
  /// Asks a GPU's compiler to leave registers for this many groups on each multiprocessor.
  int groups_per_processor = 0;
};

void kernel(const Operand& groups, int size, FunctionRef<void(const Thread&)> body, const KernelOptions& options = {});
/// With up to three axes each.
void kernel(const Shape& groups, const std::vector<int>& size, FunctionRef<void(const Thread&)> body,
            const KernelOptions& options = {}, Location where = Location::current());

/// Unwritten memory that the group shares, or that is the thread's own.
Variable group_buffer(const std::vector<int64_t>& shape, DType dtype, Location where = Location::current());
Variable local_buffer(const std::vector<int64_t>& shape, DType dtype, Location where = Location::current());

/// Waits for every thread of the group, and makes their writes visible. All must reach the same one.
void barrier(Location where = Location::current());
/// The same for the subgroup.
void subgroup_barrier(Location where = Location::current());

// These return the old value. They order nothing else; see `load_acquire`.
Tensor atomic_add(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_min(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_max(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_and(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_or(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_xor(const Variable& buffer, const Indices& index, const Tensor& value);
Tensor atomic_exchange(const Variable& buffer, const Indices& index, const Tensor& value);
/// Writes `value` if the bits there are those of `expected`.
Tensor atomic_cas(const Variable& buffer, const Indices& index, const Tensor& expected, const Tensor& value);

/// A thread whose `load_acquire` sees a `store_release` also sees everything that was visible to its writer.
Tensor load_acquire(const Variable& buffer, const Indices& index);
void store_release(const Variable& buffer, const Indices& index, const Tensor& value);
/// Cheaper, for a word that carries its whole message: these may race with each other, but order nothing else.
Tensor load_relaxed(const Variable& buffer, const Indices& index);
void store_relaxed(const Variable& buffer, const Indices& index, const Tensor& value);

/// Elements [chunk * count, (chunk + 1) * count) of a vector, in accesses of up to 16 bytes.
Tensors load_wide(const Operand& x, const Tensor& chunk, int count);
Tensors load_wide(const Variable& buffer, const Operand& chunk, int count);
void store_wide(const Variable& buffer, const Operand& chunk, const Tensors& values);

/// A hint that `count` elements of a vector from `first` on will be read soon. What lies outside it is ignored.
void prefetch(const Operand& x, const Tensor& first, int count);

// Every lane of the subgroup must reach these together. Masks are u32, with bit i for lane i.

/// The `value` of another lane, taken modulo the subgroup's size.
Tensor subgroup_shuffle(const Operand& value, const Tensor& lane);
Tensor subgroup_ballot(const Operand& condition);
/// The lanes whose integer `value` has the same low `bits`, by default all of them.
Tensor subgroup_match(const Operand& value, int bits = 0);
/// `op` is "add", "mul", "min", "max", "and", "or" or "xor". Every lane gets the result.
Tensor subgroup_reduce(const Operand& value, const std::string& op = "add");
/// Inclusive.
Tensor subgroup_scan(const Operand& value, const std::string& op = "add");

}  // namespace tfc
