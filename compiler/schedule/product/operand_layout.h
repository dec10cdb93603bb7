#pragma once

// How a product's operand lies in memory, which decides how a schedule reads it. Its *fast axis* is the one of its last
// two along which neighbours are cheaper to read together. That axis may be made of *runs*, and be contiguous only
// within each. For example, in the 3 by 3 windows over images of [n, 58, 58, 64], the depth has runs of 3 * 64
// elements: three pixels of one row.

#include "compiler/cluster/context.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/widening.h"

namespace tfc::compiler {

struct OperandLayout {
  ir::Value value;
  bool is_left;
  /// Whether the fast axis is the last one.
  bool is_row_major;
  /// The length of a run, if the fast axis has several. It divides the axis.
  std::optional<ir::Size> run;
  /// Set if the operand is a strided view of a buffer, perhaps widened, whose fast axis has the stride 1.
  std::optional<ir::ViewChain> stored;
  /// The narrowest dtype that is known to hold each element, such as i8 for bytes that were widened.
  DType exact_dtype;
  double instructions;  ///< What it takes to load and compute one element.
  /// On a GPU, whether each 16 bytes along the fast axis are 16 aligned bytes of memory, or zeros.
  bool comes_in_chunks = false;

  bool runs_along_depth() const { return is_row_major == is_left; }
};

OperandLayout operand_layout(const Context& context, ir::Value matrix, bool is_left);
/// The layout of a left operand whose fast axis is taken to be the last, however it lies.
OperandLayout layout_by_rows(const Context& context, ir::Value matrix);

/// The view under x that repeats elements, as a convolution's overlapping windows do, or no_value.
ir::Value windows_behind(const ir::Graph& graph, ir::Value x);

struct MatrixFields {
  DType left, right;
  bool operator==(const MatrixFields&) const = default;
};
/// The dtypes in which the target's tensor cores take the operands, if they do. f32 stands for tf32.
std::optional<MatrixFields> matrix_fields(const ir::Graph& graph, ir::Value contract, const TargetInfo& target);

}  // namespace tfc::compiler
