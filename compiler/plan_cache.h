#pragma once

#include "compiler/compile.h"

namespace tfc::compiler {

/// `compile_around_flaws` for a device of this machine, by way of the disk cache.
Compiled compile_or_recall(const Program& program, const Facts& facts, Device device);

}  // namespace tfc::compiler
