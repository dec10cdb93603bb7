#pragma once

// What the schedules of matrix products share: a group computes one tile of the result.

#include "compiler/schedule/config.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

struct ProductSizes {
  ProductSizes(const ir::Graph& graph, ir::Value contract);

  ir::Size batch, m, n, k;
  DType accumulator;
};

/// What all schedules of a product use, with tiles of `rows` by `columns`: the work on the results, and memory.
Usage usage_of_tiles(const Problem& problem, int threads, double rows, double columns);
/// The instructions that one element of an operand takes.
double operand_cost(const Problem& problem);

class ProductTile {
 public:
  ProductTile(Evaluator& evaluator, const Cluster& cluster, int64_t rows, int64_t columns);

  const ProductSizes sizes;
  ir::Size groups;
  ir::Size first_row, first_column;

  /// Rows and columns count from the tile's corner. These are 0 outside the matrices.
  ir::Value left(const ir::Size& row, const ir::Size& depth);
  ir::Value right(const ir::Size& depth, const ir::Size& column);
  ir::Value multiply_add(ir::Value a, ir::Value b, ir::Value sum);
  /// The position of an element of the result.
  Point result(const ir::Size& row, const ir::Size& column);
  /// That of the first element of a row that exists.
  ir::Size start_of_row(const ir::Size& row);
  /// Runs the cluster's items on finished sums.
  void finish(const Points& points, const ir::Values& sums);

 private:
  ir::Value element(ir::Value matrix, const ir::Size& row, const ir::Size& column);

  Evaluator& e_;
  const Cluster& cluster_;
  ir::Size member_;
};

}  // namespace tfc::compiler
