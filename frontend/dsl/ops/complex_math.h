#pragma once

// Elementwise functions of complex numbers, as arithmetic on their parts.

#include "frontend/dsl/trace/promotion.h"

namespace tfc::detail {

/// What the op is on complex operands, which are promoted to `type`. Fails, with the name, for one that has no meaning.
Tensor complex_op(Op op, const char* name, const Tensors& operands, ElementType type);

}  // namespace tfc::detail
