#pragma once

#include <vector>

#include "compiler/ir/kernel.h"
#include "compiler/schedule/scheduler.h"
#include "runtime/plan/plan.h"

namespace tfc::compiler {

struct Compiled {
  rt::Plan plan;
  ir::SharedKernels kernels;  ///< One for each of the Plan's.
  /// How each was scheduled, or null. Those of one cluster share theirs. The disk cache does not keep them.
  std::vector<std::shared_ptr<const Choice>> choices{};
};

}  // namespace tfc::compiler
