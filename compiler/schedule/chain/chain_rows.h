#pragma once

// The work between a chain's products, for the rows that one thread has: from their dots to their weights and totals.

#include "compiler/schedule/chain/chain_tile.h"

namespace tfc::compiler {

/// The arithmetic on what a chain has found for one row: its top, if it has exponents, and then its totals.
class RowFold {
 public:
  RowFold(ElementEmitter& e, const ChainLayout& layout) : e_(e), layout_(layout), chain_(layout.chain) {}

  ir::Values initial() const;
  /// exp(rate * (exponent - top)). Under a top of -inf that is 0.
  ir::Value power(ir::Value exponent, ir::Value top) const;
  /// With another top, which is no lower. `scale` is the power of the old top under the new.
  ir::Values raised(ir::Values found, ir::Value top, ir::Value scale) const;
  /// Both have the same top.
  ir::Values combined(const ir::Values& earlier, const ir::Values& later) const;

 private:
  ElementEmitter& e_;
  const ChainLayout& layout_;
  const ir::Chain& chain_;
};

class ChainRows {
 public:
  /// The rows count from the tile's first.
  ChainRows(ElementEmitter& e, const ChainLayout& layout, const ChainTile& tile, const ir::Sizes& rows);

  /// One of this thread's rows, and a column that counts from the step's first.
  struct Cell {
    size_t row;
    ir::Size column;
  };
  /// Goes on to these cells of a step, with the elements of each `dots`. Where `is_on_edge` is false, all lie within
  /// their rows' ranges.
  void visit(const ir::Size& start, std::vector<Cell> cells, const std::vector<ir::Values>& dots, ir::Value is_on_edge);
  /// Whether one of the subgroup's rows has a range that does not hold all these columns.
  ir::Value is_on_edge(const ir::Size& start, int64_t count) const;
  void provide(ir::Value pair_value, const ir::Values& elements);

  /// For each cell, and -inf outside its row's range.
  ir::Values exponents();
  /// Adds the cells to each row's totals, and gives the weights of each product. `powers` has one for each cell, if the
  /// chain has exponents.
  std::vector<ir::Values> weigh(const ir::Values& powers, std::vector<ir::Values>& found);

  struct Step {
    std::vector<ir::Values> weights;
    ir::Values scales;  ///< For each row, by which its exponential sums so far must shrink.
  };
  /// All that, where `width` neighbouring lanes share each row.
  Step step(std::vector<ir::Values>& found, int width);
  /// Gives each of those lanes the whole row's.
  ir::Values across_lanes(const ir::Values& found, int width) const;

  const RowFold fold;

 private:
  ir::Values elements_of(ir::Value pair_value);
  /// `lists` has an element for each cell in each list, and `hidden` what stands for each list's outside the range.
  std::vector<ir::Values> masked(const std::vector<ir::Values>& lists, const ir::Values& hidden);

  ElementEmitter& e_;
  const ChainLayout& layout_;
  const ChainTile& tile_;
  Points rows_;
  std::vector<std::pair<ir::Size, ir::Size>> ranges_;
  std::pair<ir::Size, ir::Size> common_range_;

  ir::Size start_;
  std::vector<Cell> cells_;
  Points points_;
  ir::Value is_on_edge_ = ir::no_value;
};

ir::Values in_one_list(const std::vector<ir::Values>& lists);
std::vector<ir::Values> in_lists(const ir::Values& all, size_t count);

}  // namespace tfc::compiler
