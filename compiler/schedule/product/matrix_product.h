#pragma once

// What the two families for tensor cores share. Both keep a *ring* of stages in group memory. A stage has a tile of
// each operand for one *step*, which is 128 bytes of the depth. The finished sums go through group memory too, so that
// one loop can run the cluster's other items on them in whole vectors.

#include "compiler/schedule/product/matrix_operand.h"
#include "compiler/schedule/product/tile_totals.h"

namespace tfc::compiler {

struct MatrixTile {
  int rows;
  int columns;  ///< Those of two products lie side by side.
  int stages, parts;
  int packs_left, packs_right;
  int finishers;  ///< Warpgroups that only run the other items, or 0.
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

  /// Calls `visit` with each way to bring the operands, and each size of tile and number of parts that may suit them.
  /// `places` is how many groups a processor holds. The stages and finishers are left at 0.
  static void for_each_tile(const Problem& problem, int places, FunctionRef<void(MatrixTile)> visit);

  const MatrixTile tile;
  const TileGrid grid;
  std::vector<MatrixOperand> operands;  ///< The left one, and the right one of each product.
  ir::Size steps;
  DType accumulator;

  int64_t lines_of(size_t operand) const { return operand == 0 ? grid.rows : grid.columns; }
  /// In words, from the start of a stage.
  int64_t start_of(size_t operand) const;
  int64_t stage_words() const { return start_of(operands.size()); }
  /// Of the finished sums in group memory. Parts need none.
  int64_t staged_words() const;
  /// The attributes that name the fields to a matrix op.
  std::vector<int64_t> fields() const;

  // At the typical sizes.
  double steps_of_a_part() const;
  /// As the machine's `matrix_rate` counts them.
  double flops_of_a_step() const;
  double bytes_of_a_step() const;
  /// Whether the other items load something that differs for each element.
  bool loads_to_finish() const;
  /// The elements that a thread finishes in one round.
  int64_t finished_together() const;
  bool can_finish_with(int threads) const;
  /// Of the cluster's other items, for each tile.
  Usage finishing_usage(int threads) const;
  /// With the launches that pack before it, and those that combine parts after it.
  Usages with_helpers(const Usage& usage, int finishing_threads) const;
  Launches with_helpers(Launch launch, int finishing_threads) const;

  /// `may_map` says whether operands go by tensor copies where they can.
  void bind(ElementEmitter& e, bool may_map);
  MatrixOperand::Tile tile_of(size_t operand, const Buffer& ring, const ir::Size& stage, const ProductTile& at,
                              const ir::Size& step) const;
  /// Leaves a part's sums in memory.
  void store_sums(const PartialSums& partial, const ProductTile& at, const std::vector<SumPair>& pairs) const;
  void stage_sums(ElementEmitter& e, const Buffer& staged, const std::vector<SumPair>& pairs) const;
  void finish_staged(ElementEmitter& e, const Buffer& staged, const ProductTile& at, const ir::Size& thread,
                     int threads) const;
  std::string name(std::string_view instruction) const;

 private:
  /// The result's dtype if that is a half, to which the sums are rounded anyway.
  DType staged_dtype() const;
  int64_t staged_pitch() const;
  FinishingLayout finishing_layout(int threads) const;
  ir::Value staged_sum(ElementEmitter& e, const Buffer& staged, const ir::Size& row, const ir::Size& column) const;

  const Problem& problem_;
};

}  // namespace tfc::compiler
