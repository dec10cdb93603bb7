#pragma once

// How a product's operand lies in memory. In a convolution's windows over images of [n, 58, 58, 64], the depth has runs
// of 3 * 64 neighbours: three pixels of one row.

#include "compiler/cluster/context.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/widening.h"

namespace tfc::compiler {

struct OperandLayout {
  ir::Value value;
  bool is_left;
  /// Whether neighbours along the last axis are cheaper to read together than along the one before.
  bool is_row_major;
  /// Where that cheaper axis is made of several, the length of the innermost. It divides the whole.
  std::optional<ir::Size> run;
  /// If it is a matrix in memory, with neighbours side by side along that axis, and at most widened.
  std::optional<ir::ViewChain> stored;
  /// The narrowest dtype that is known to hold each element, such as i8 for bytes that were widened.
  DType exact_dtype;
  double instructions;  ///< Of one element, with its load.
  /// On a GPU, whether each 16 bytes along the cheaper axis are 16 aligned bytes of memory, or zeros.
  bool comes_in_chunks = false;

  bool runs_along_depth() const { return is_row_major == is_left; }
};

OperandLayout operand_layout(const Context& context, ir::Value matrix, bool is_left);
/// As a left operand that is read row by row, however it lies.
OperandLayout layout_by_rows(const Context& context, ir::Value matrix);

/// The view under x that shows some elements several times, or no_value.
ir::Value windows_behind(const ir::Graph& graph, ir::Value x);

struct MatrixFields {
  DType left, right;
  bool operator==(const MatrixFields&) const = default;
};
/// The dtypes in which the target's tensor cores take the operands, if they do. f32 stands for tf32.
std::optional<MatrixFields> matrix_fields(const ir::Graph& graph, ir::Value contract, const TargetInfo& target);

}  // namespace tfc::compiler
