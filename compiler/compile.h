#pragma once

// From a traced program to a Plan and its kernels. compile.cpp lists the passes in order.

#include <string>

#include "compiler/facts.h"
#include "compiler/plan/compiled.h"
#include "compiler/target.h"

namespace tfc::compiler {

/// The Plan is right for any arguments that agree with the facts, and with the program's guards.
Compiled compile(const Program& program, const Facts& facts, const TargetInfo& target, Preferences preferences = {});

/// For each kernel, whether its machine code has come out flawed: see `cuda::Code`.
using FlawFinder = FunctionRef<std::vector<bool>(const ir::SharedKernels&)>;
/// Where the kernel of a product on a GPU is flawed, this compiles again, a few times at most, so that the next
/// candidate takes its place.
Compiled compile_around_flaws(const Program& program, const Facts& facts, const TargetInfo& target,
                              Preferences preferences, FlawFinder find_flaws);

/// Whether TFC_DUMP names this form, as "fused,plan" names two.
bool dumps(const char* form);

/// The graph as fusion sees it, followed by the clusters that it makes.
std::string describe_fusion(const Program& program, const Facts& facts, const TargetInfo& target);

}  // namespace tfc::compiler
