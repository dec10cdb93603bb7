#pragma once

// What a chain's schedules need to know of it. Its axes are the batch's members and the rows, which are parallel, and
// the columns, whose range depends on those two. A group keeps some rows *resident*, and the columns *stream* past
// them:
//
//   for each tile of columns:   dots = resident rows x streamed rows
//                               weights = the terms, from the dots
//                               sums += weights x streamed values

#include "compiler/ir/chain_op.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {

class ChainLayout {
 public:
  ChainLayout(const Context& context, ir::Value op);

  /// An operand of [batch..., rows or columns, length].
  struct Operand {
    ir::Value value;
    int64_t length;                       ///< The most that it may be.
    std::optional<OperandLayout> layout;  ///< For tensor cores.
  };
  /// Places among the operands.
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
  std::vector<size_t> values;  ///< For each product, its streamed operand.
  DType accumulator;
  std::optional<DType> half;  ///< If it runs on tensor cores.
  /// The column values that take a load or more than a few instructions. A GPU computes them once for each group.
  ir::Values costly_column_values;

  int64_t width_of(size_t product) const { return streamed[values[product]].length; }
  int64_t widest() const;
  /// Of its products, over the share of the columns that its ranges typically hold.
  ir::Size flops() const;

  // At the typical sizes.

  double instructions = 0;  ///< For each pair of a row and a column.
  double pair_loads = 0;    ///< Likewise.
  double operand_bytes = 0;
  bool are_later_rows_longer = false;
  /// How many tiles of this many rows have work, and how many tiles of columns one of them takes on average.
  double row_tiles(int64_t tile_rows) const;
  double steps(int64_t tile_rows, int64_t tile_columns) const;

 private:
  size_t place_of(std::vector<Operand>& operands, ir::Value value);
  void count_work();
  /// The range of a row of the first member. It is all columns where data decide it.
  std::pair<double, double> typical_range(double row) const;
  double typical(const ir::Size& size) const;

  const Context& context_;
  std::optional<std::pair<ir::Size, ir::Size>> range_;  ///< In terms of the symbol after the graph's last.
};

}  // namespace tfc::compiler
