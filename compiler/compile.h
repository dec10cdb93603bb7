#pragma once

// From a traced program to a Plan and its kernels. compile.cpp lists the passes in order.

#include <string>
#include <vector>

#include "compiler/facts.h"
#include "compiler/ir/kernel.h"
#include "compiler/target.h"
#include "runtime/plan.h"

namespace tfc::compiler {

struct Compiled {
  rt::Plan plan;
  std::vector<ir::Kernel> kernels;  ///< One for each of the Plan's.
};

/// The Plan is right for any arguments that agree with the facts, and with the program's guards.
Compiled compile(const Program& program, const Facts& facts, const Target& target);

/// The graph as fusion sees it, followed by the groups that it makes.
std::string describe_fusion(const Program& program, const Facts& facts, const Target& target);

}  // namespace tfc::compiler
