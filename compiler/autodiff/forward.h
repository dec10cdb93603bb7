#pragma once

// What forward mode shares with the rules of reverse mode.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// From a tangent of each operand, or no_value. It may give no_value too.
ir::Value push_elementwise(ir::Builder& b, ir::Value op, const ir::Values& tangents);

}  // namespace tfc::autodiff
