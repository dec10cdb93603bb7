#pragma once

// What a schedule makes of a cluster: a kernel, and what the Plan must hand to it.

#include <memory>
#include "compiler/ir/kernel.h"

namespace tfc::compiler {

/// The source of one of a kernel's arguments.
struct KernelArgument {
  enum class Kind : uint8_t {
    tensor,      ///< The buffer of `value`.
    host_value,  ///< The register of `value`.
    size,
    running_sum,  ///< In a table, the entry before plus `size`.
    reciprocal,   ///< (2^63 - 1) / size + 1, which turns a division into a multiplication.
    scratch,      ///< A new buffer of `size` bytes.
    zeros,        ///< The same, cleared.
    inherited,    ///< A buffer of an earlier launch of the cluster. `value` numbers their new buffers in order.
    table,        ///< A new buffer with Launch::table.
    map_word,     ///< Word number `value` of Launch::maps, which have 16 words each.
    status,       ///< The device's buffer for failed checks and for counters.
    token,        ///< Marks a failure in that buffer as this launch's.
  };

  Kind kind;
  ir::Value value = ir::no_value;
  ir::Size size = 0;
  bool operator==(const KernelArgument&) const = default;
};

/// What the Plan makes an rt::TensorMap of. The offset and the strides are in bytes.
struct TensorMapArgument {
  KernelArgument source;
  ir::Size offset;
  int64_t element_bytes, lines;
  ir::Sizes extents{}, strides{};
};

struct Launch {
  /// The launches of equal clusters share one.
  std::shared_ptr<ir::Kernel> kernel = std::make_shared<ir::Kernel>();
  ir::Size groups;
  std::vector<KernelArgument> arguments{};
  std::vector<KernelArgument> table{};
  std::vector<TensorMapArgument> maps{};
  std::string schedule{};
  /// The bytes that it moves, for a launch that only prepares or finishes its cluster's work.
  std::optional<ir::Size> bytes{};
  /// It reads one constant and fills one scratch buffer, which later calls use again.
  bool runs_once = false;
};

}  // namespace tfc::compiler
