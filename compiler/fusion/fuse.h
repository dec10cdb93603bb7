#pragma once

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

/// The second half of fusion: joins realised ops that can share a kernel.
Block fuse(const Context& context);

}  // namespace tfc::compiler
