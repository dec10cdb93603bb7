#pragma once

// Reverse and forward mode. Their rules emit ordinary ops, so higher orders follow. The builder must keep floats apart.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// Where a `leaf` op's cotangent goes.
enum class Leaves : uint8_t {
  pass_gradient,  ///< To its value.
  end_gradient,   ///< To its anchor, which stands for all values of a parameter. No gradient passes beyond an input.
};

/// The cotangents of `inputs`, given those of `outputs`; no_value stands for zero. With `first`, nodes before it are
/// taken as given, so that one input is not seen to depend on another.
ir::Values vjp(ir::Builder& builder, const ir::Values& outputs, const ir::Values& seeds, const ir::Values& inputs,
               ir::Value first = 0, Leaves leaves = Leaves::pass_gradient);

struct Pushed {
  /// Equal to the given ones. After a loop they are those of its copy, which computes the tangents too.
  ir::Values outputs;
  ir::Values tangents;  ///< no_value stands for zero.
};
/// The tangents of `outputs`, given those of `inputs`.
Pushed jvp(ir::Builder& builder, const ir::Values& outputs, const ir::Values& inputs, const ir::Values& tangents);

}  // namespace tfc::autodiff
