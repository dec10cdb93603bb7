#pragma once

// The files directly in compiler/ drive the compiler: they take a traced Program to a Plan and its kernels.
//
//   jit_program.h                          Picks the variant of a Program for a call, and compiles it on first use.
//   compile.h, forms.h                     Run the passes, which compile.cpp lists in order.
//   tuning.h                               Chooses schedules by timing them.
//   plan_cache.h, kernel_cache.h           Keep Plans and machine code.
//
// Those may use all of compiler/ and runtime/. The other headers (program.h, facts.h, target.h, machine.h and cache.h)
// lie below the passes, and may use only each other, compiler/shape/, compiler/ir/ and runtime/.

#include <string>

#include "compiler/facts.h"
#include "compiler/plan/compiled.h"
#include "compiler/target.h"

namespace tfc::compiler {

/// The Plan is right for any arguments that agree with the facts, and with the program's guards.
Compiled compile(const Program& program, const Facts& facts, const TargetInfo& target, Preferences preferences = {});

/// Tells for each kernel whether its machine code is *flawed*: NVIDIA's assembler has spilled registers, or has made
/// tensor cores wait for each other. The estimate cannot foresee either.
using FlawFinder = FunctionRef<std::vector<bool>(const ir::SharedKernels&)>;
/// Like `compile`. But if the kernel of a product on a GPU is flawed, it penalises that candidate and compiles again, a
/// few times at most, so that the next candidate can take its place.
Compiled compile_around_flaws(const Program& program, const Facts& facts, const TargetInfo& target,
                              Preferences preferences, FlawFinder find_flaws);

/// Whether the environment asks for this dump. `TFC_DUMP=fused,plan` asks for "fused" and "plan".
bool dumps(const char* form);

/// The graph as fusion sees it, followed by the clusters that it makes.
std::string describe_fusion(const Program& program, const Facts& facts, const TargetInfo& target);

}  // namespace tfc::compiler
