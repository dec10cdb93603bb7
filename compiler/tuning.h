#pragma once

// Timing in place of the estimate: a program is compiled once for each of the best few candidates of its kernels, and
// run on the arguments of its first call.

#include <span>

#include "compiler/compile.h"
#include "runtime/plan/executable.h"

namespace tfc::compiler {

void set_tuning(bool tuning);
bool is_tuning();
/// Whether earlier winners count for this program. Those of a deterministic one must not, as they may change how a sum
/// rounds.
inline bool uses_tuning(const Program& program) { return is_tuning() && !program.deterministic; }

/// Times the kernels that have no winner on disk yet, and leaves theirs there. It writes none of the arguments.
Preferences tune(const Program& program, const Facts& facts, Device device, std::span<const rt::Argument> arguments);

}  // namespace tfc::compiler
