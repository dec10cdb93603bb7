#pragma once

// Reductions along the rows of a product's result, or down its columns, in the product's own kernel. In `sum(relu(x @
// w), axis=0)` the result is then never stored. Each subgroup combines its terms by shuffles, which needs no barrier,
// and stores that *part* of the totals. A further launch combines the parts.

#include "compiler/schedule/partial_totals.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {

/// How threads go through a finished tile: side by side along its rows, with a vector each.
struct FinishingLayout {
  const TileGrid& grid;
  int threads;
  int64_t vector;

  int64_t threads_per_row() const { return grid.columns / vector; }
};

bool has_totals(const Problem& problem);
/// Totals need each thread to have the same columns in every row.
bool suits_totals(const FinishingLayout& layout);
/// The shuffles and stores of one thread for one tile, without the reductions' own arithmetic.
double instructions_for_totals(const Problem& problem, const FinishingLayout& layout);
/// The usage of the launches that combine the parts, and those launches.
Usages usage_of_totals(const Problem& problem, const FinishingLayout& layout);
Launches finish_totals(const Problem& problem, const FinishingLayout& layout, int first_scratch);

class TileTotals {
 public:
  TileTotals(ElementEmitter& e, const Problem& problem, const FinishingLayout& layout, const ProductTile& tile,
             ir::Size thread);

  /// The totals of this thread's columns, before any row.
  ir::Values initial() const;
  /// Adds one vector of the tile, whose products have been provided. It stores the part for the vector's row, and gives
  /// the new totals of its columns.
  ir::Values add(const ir::Size& row, const ir::Size& first_column, const ir::Values& columns) const;
  /// After the last row, stores the parts for this thread's columns.
  void publish(const ir::Values& columns) const;

 private:
  void add_to_row(const ir::Size& row, const ir::Size& first_column) const;

  ElementEmitter& e_;
  FinishingLayout layout_;
  const ProductTile& tile_;
  ir::Size thread_;
  PartialTotals along_, down_;
  std::vector<Buffer> row_parts_, column_parts_;
};

}  // namespace tfc::compiler
