#pragma once

#include "compiler/compile.h"

namespace tfc::compiler {

/// `compile`, by way of the disk cache.
Compiled compile_or_recall(const Program& program, const Facts& facts, const Target& target);

}  // namespace tfc::compiler
