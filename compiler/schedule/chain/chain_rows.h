#pragma once

// The work between a chain's products, for the rows that one thread has: from their dots to their weights and totals.
//
// A row's *state* is its top, if the chain has exponents, and then its totals. The *top* is the greatest exponent so
// far. Each step updates the state as an online softmax does:
//
//   new_top = max(top, the step's exponents)
//   scale = exp(top - new_top)
//   total = total * scale + sum(exp(exponents - new_top))

#include "compiler/schedule/chain/chain_tile.h"

namespace tfc::compiler {

/// The arithmetic on one row's state.
class RowFold {
 public:
  RowFold(ElementEmitter& e, const ChainLayout& layout) : e_(e), layout_(layout), chain_(layout.chain) {}

  ir::Values initial() const;
  /// exp(rate * (exponent - top)). Under a top of -inf that is 0.
  ir::Value power(ir::Value exponent, ir::Value top) const;
  /// The state under a new top, which is no lower than the old one. `scale` is `power(old top, top)`.
  ir::Values with_top(ir::Values state, ir::Value top, ir::Value scale) const;
  /// Combines the totals of two states that have the same top.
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
  /// Makes these the current cells, in the step whose first column is `start`. `dots` has their elements of each `dots`
  /// op. Where `is_on_edge` is false, all cells lie within their rows' ranges.
  void visit(const ir::Size& start, std::vector<Cell> cells, const std::vector<ir::Values>& dots, ir::Value is_on_edge);
  /// Whether one of the subgroup's rows has a range that does not hold all these columns.
  ir::Value is_on_edge(const ir::Size& start, int64_t count) const;
  /// Tells the emitter a value's element for each current cell.
  void provide(ir::Value pair_value, const ir::Values& elements);

  /// The exponent of each current cell, or -inf outside its row's range.
  ir::Values exponents();
  /// Adds the cells to each row's totals, and gives the weights of each product. `powers` has one for each cell, if the
  /// chain has exponents.
  std::vector<ir::Values> weigh(const ir::Values& powers, std::vector<ir::Values>& state);

  struct Step {
    std::vector<ir::Values> weights;
    ir::Values scales;  ///< For each row, the factor for its exponential sums so far.
  };
  /// Updates each row's state with the current cells, by `exponents` and `weigh`. `width` neighbouring lanes share each
  /// row.
  Step step(std::vector<ir::Values>& state, int width);
  /// Combines the states of those lanes, and gives each of them the whole row's.
  ir::Values across_lanes(const ir::Values& state, int width) const;

  const RowFold fold;

 private:
  ir::Values elements_of(ir::Value pair_value);
  /// Each list has an element for each cell. Those outside their row's range are replaced by the list's entry in
  /// `hidden`.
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

/// A loop's carries are one flat list. These join lists into one, and cut one into `count` lists of equal length.
ir::Values concatenated(const std::vector<ir::Values>& lists);
std::vector<ir::Values> split_evenly(const ir::Values& all, size_t count);

}  // namespace tfc::compiler
