#pragma once

// This folder has the schedules of the `chain` op (ir/chain_op.h), such as fused attention. A chain's batch members and
// rows are parallel, and each row loops over its own range of columns. A group keeps some rows *resident*, as attention
// does its queries, and the columns *stream* past them, as the keys and values do:
//
//   for each step, which is one tile of columns:
//     dots = resident rows x streamed rows
//     weights = elementwise work on the dots
//     sums += weights x streamed values
//
//   cpu_chain, gpu_chain, matrix_chain   the families: for a CPU, a GPU without tensor cores, and one with them
//   chain_layout                         a chain's operands and work, which all candidates share
//   chain_tile                           the rows and columns of one group
//   chain_rows, column_values            the work between the two products
//   chain_results                        the epilogue
//
// The folder may use the rest of schedule/, the layers below that, and runtime/.

#include "compiler/ir/chain_op.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {

class ChainLayout {
 public:
  ChainLayout(const Context& context, ir::Value op);

  /// An operand of [batch..., rows or columns, length].
  struct Operand {
    ir::Value value;
    int64_t length;                       ///< An upper bound on the last axis.
    std::optional<OperandLayout> layout;  ///< For tensor cores.
  };
  /// A `dots` op, and the indices of its operands in `resident` and `streamed`.
  struct Dots {
    ir::Value op;
    size_t resident, streamed;
  };

  const ir::Value op;
  const ir::Chain chain;
  const ir::ChainParts parts;
  ir::Size members, rows, columns;
  ir::Size segments = 0;
  std::vector<Operand> resident, streamed;
  std::vector<Dots> dots;
  std::vector<size_t> values;  ///< For each product, the index of its values in `streamed`.
  DType accumulator;
  std::optional<DType> half;  ///< The operands' dtype, if the chain runs on tensor cores.
  /// The values that are the same for all rows, and take a load. A GPU computes them once for each group.
  ir::Values costly_column_values;

  int64_t width_of(size_t product) const { return streamed[values[product]].length; }
  int64_t widest() const;
  /// The flops of all its products, over the share of the columns that its ranges typically hold.
  ir::Size flops() const;

  // For the estimate, at the typical sizes.

  double instructions = 0;  ///< Between the products, for each pair of a row and a column.
  double pair_loads = 0;    ///< The loads for each pair, such as those of a stored bias.
  double operand_bytes = 0;
  bool are_later_rows_longer = false;
  /// How many tiles of this many rows have work, and how many tiles of columns one of them takes on average.
  double row_tiles(int64_t tile_rows) const;
  double steps(int64_t tile_rows, int64_t tile_columns) const;

 private:
  /// The value's index among the operands, to which it is added if it is new.
  size_t place_of(std::vector<Operand>& operands, ir::Value value);
  void count_work();
  /// The range of a row of the first member. It is all columns where data decide it.
  std::pair<double, double> typical_range(double row) const;
  double typical(const ir::Size& size) const;

  const Context& context_;
  /// A row's begin and end, unless data decide them. The symbol after the graph's last stands for the row.
  std::optional<std::pair<ir::Size, ir::Size>> range_;
};

}  // namespace tfc::compiler
