#pragma once

// compiler/autodiff differentiates a Graph, in reverse and in forward mode. It may use compiler/transform, compiler/ir,
// compiler/shape, the headers that describe programs and targets (such as target.h), and runtime.
//
//   y = sin(x) * w     vjp, given dy:   dx = dy * w * cos(x),  dw = dy * sin(x)
//                      jvp, given dx:   dy = dx * cos(x) * w
//
// The rules emit ordinary ops, so derivatives can be differentiated again. The builder must have Options::keep_floats.
// A rule of reverse mode is called `pull_...`, after the pullback, and one of forward mode `push_...`.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// Where a `leaf` op's cotangent goes.
enum class Leaves : uint8_t {
  pass_gradient,  ///< To its value.
  end_gradient,   ///< To its anchor, which stands for all values of a parameter. No gradient passes beyond an input.
};

/// The cotangents of `inputs`, given `seeds`, which are those of `outputs`; no_value stands for zero. Nodes before
/// `first` are not differentiated, so an input that was computed from another one counts as independent of it.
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
