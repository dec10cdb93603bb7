#pragma once

#include <memory>
#include "compiler/ir/graph.h"

namespace tfc::ir {

/// One thread's program, on a grid with one axis. The root region's parameters are the launch's arguments: buffers in
/// the device's memory, and scalars. All other values are scalars or buffers too.
///
/// Back ends do no arithmetic on f16 and bf16: those are only loaded, stored, selected, shuffled, bitcast, used in
/// atomics, and cast from and to f32.
struct Kernel {
  std::string name = "kernel";  ///< For people. It is any text, and never part of generated code.
  int group_size = 1;
  int subgroup_size = 1;         ///< The last subgroup may be partial.
  int groups_per_processor = 0;  ///< How many groups must fit in a processor's registers, or 0 for any.
  /// A promise that the buffers do not alias where the kernel writes them. They may alias when a result reuses an
  /// operand's memory. With the promise, a GPU's compiler may move loads past stores.
  bool is_disjoint = false;
  Graph body{.level = Level::kernel};

  /// Bytes of group memory, with each buffer aligned to 16.
  int64_t group_bytes() const;
};

/// The same kernel may appear in the list many times.
using SharedKernels = std::vector<std::shared_ptr<const Kernel>>;

/// The node's share of `Kernel::group_bytes`.
int64_t group_bytes_of(const Node& node);

}  // namespace tfc::ir
