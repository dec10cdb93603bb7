#pragma once

#include <vector>

#include "compiler/ir/kernel.h"
#include "runtime/plan.h"

namespace tfc::compiler {

struct Compiled {
  rt::Plan plan;
  std::vector<ir::Kernel> kernels;  ///< One for each of the Plan's.
};

}  // namespace tfc::compiler
