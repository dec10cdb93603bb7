#pragma once

// Finds what an op reads, by writing a kernel for one of its elements and throwing that away.

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

/// Of an op as its own kernel computes it, or of an operand as its user sees it.
Survey survey(const Context& context, ir::Value op, bool is_operand = false);
/// Of a reduction, with the index running through the transpose of its input.
Survey survey_transposed(const Context& context, ir::Value reduce);
/// The axis of a transpose or strided view along which its operand's elements are neighbours, or -1.
int contiguous_axis(const ir::Graph& graph, ir::Value view);

}  // namespace tfc::compiler
