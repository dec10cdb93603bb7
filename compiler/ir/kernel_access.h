#pragma once

// How a kernel uses memory, for the back ends and the simulator.

#include "compiler/ir/kernel.h"

namespace tfc::ir {

/// The operands and attributes of a load, load_wide, store, atomic or prefetch, by name.
struct Access {
  Access(const Graph& graph, Value v);

  Value buffer, index, mask;
  Value value = no_value;     ///< The first that a store writes, or an atomic's operand.
  Value expected = no_value;  ///< Of an atomic.
  DType dtype;
  int64_t offset;
  Order order;
  int64_t alignment;  ///< In elements, of the buffer's address plus the index.
  int64_t count = 1;  ///< Elements.
  Atomic atomic = Atomic::exchange;
};

/// Whether it is a load of one or several elements from the device's memory, and not from a group's or a thread's.
bool loads_from_memory(const Graph& graph, Value v);
/// Whether a GPU's code for the op has a branch for rare operands.
bool has_slow_path(Op op);

/// For each value, whether it is a buffer that the kernel may write.
std::vector<bool> written_buffers(const Kernel& kernel);

}  // namespace tfc::ir
