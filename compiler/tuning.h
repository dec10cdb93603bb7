#pragma once

// Autotuning, which chooses schedules by timing and not by the estimate. Each cluster gets a shortlist of candidates.
// Trial k compiles the whole program with the k-th of every shortlist, and times each kernel on the arguments of the
// first call. A cluster's fastest candidate is its *winner*, which the disk cache keeps.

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
