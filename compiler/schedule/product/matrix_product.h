#pragma once

// What the two families for tensor cores share. Both keep a *ring* of stages in group memory. A stage has a tile of
// each operand for one *step*, which is 128 bytes of the depth. The finished sums are *staged* in group memory too, so
// that one loop can run the epilogue on them in whole vectors.

#include "compiler/schedule/product/matrix_operand.h"
#include "compiler/schedule/product/tile_totals.h"

namespace tfc::compiler {

/// The knobs of `warp_product` and `warpgroup_product`.
struct MatrixTile {
  int rows;
  int columns;  ///< With two products, those of both, side by side.
  int stages, parts;
  int packs_left, packs_right;
  int finishers;  ///< Warpgroups that only run the epilogue, or 0.
};
inline constexpr const char* matrix_tile_knobs[] = {"rows",       "columns",     "stages",   "parts",
                                                    "packs_left", "packs_right", "finishers"};

/// A thread's sums for one column of a tile and the next.
struct SumPair {
  ir::Size row, column;
  ir::Value first, second;
};

class MatrixProduct {
 public:
  MatrixProduct(const Problem& problem, const MatrixTile& knobs);

  /// Calls `visit` with each choice of operands to pack, and each size of tile and number of parts that may suit it.
  /// The stages and finishers are left at 0.
  static void for_each_tile(const Problem& problem, int groups_per_processor, FunctionRef<void(MatrixTile)> visit);

  const MatrixTile tile;
  const TileGrid grid;
  std::vector<MatrixOperand> operands;  ///< The left one, and the right one of each product.
  ir::Size steps;
  DType accumulator;

  int64_t lines_of(size_t operand) const { return operand == 0 ? grid.rows : grid.columns; }
  /// Where an operand's tile starts, in words from the start of a stage.
  int64_t start_of(size_t operand) const;
  int64_t stage_words() const { return start_of(operands.size()); }
  /// The words that the staged sums take. That is 0 with several parts, whose sums go straight to the device's memory.
  int64_t staged_words() const;
  /// The attributes that name the fields to a matrix op.
  std::vector<int64_t> fields() const;

  // For the estimate, at the typical sizes.
  double steps_of_a_part() const;
  /// As the machine's `matrix_rate` counts them.
  double flops_of_a_step() const;
  double bytes_of_a_step() const;
  /// Whether the epilogue loads something that differs from row to row, such as a residual.
  bool epilogue_loads() const;
  /// The elements that a thread finishes in one round.
  int64_t finished_together() const;
  bool can_finish_with(int threads) const;
  /// The usage of the epilogue, for each tile.
  Usage finishing_usage(int threads) const;
  /// Adds the launches that pack operands before the product, and those that combine parts or totals after it.
  Usages with_other_launches(const Usage& usage, int finishing_threads) const;
  Launches with_other_launches(Launch launch, int finishing_threads) const;

  /// Adds the operands' kernel arguments. `may_map` says whether they go by tensor copies where they can.
  void bind(ElementEmitter& e, bool may_map);
  MatrixOperand::Tile tile_of(size_t operand, const Buffer& ring, const ir::Size& stage, const ProductTile& at,
                              const ir::Size& step) const;
  /// Leaves a part's sums in memory.
  void store_sums(const PartialSums& partial, const ProductTile& at, const std::vector<SumPair>& pairs) const;
  /// Leaves the sums in group memory, from where `finish_staged` runs the epilogue on them after a barrier.
  void stage_sums(ElementEmitter& e, const Buffer& staged, const std::vector<SumPair>& pairs) const;
  void finish_staged(ElementEmitter& e, const Buffer& staged, const ProductTile& at, const ir::Size& thread,
                     int threads) const;
  std::string name(std::string_view instruction) const;

 private:
  /// The result's dtype if that is a half, to which the sums are rounded anyway, and else the accumulator's.
  DType staged_dtype() const;
  int64_t staged_pitch() const;
  FinishingLayout finishing_layout(int threads) const;
  ir::Value staged_sum(ElementEmitter& e, const Buffer& staged, const ir::Size& row, const ir::Size& column) const;

  const Problem& problem_;
};

}  // namespace tfc::compiler
