#pragma once

// Reductions down the columns, inside a kernel that goes along the rows. A group keeps its totals in group memory.

#include "compiler/schedule/cooperation.h"

namespace tfc::compiler {

class ColumnTotals {
 public:
  /// A group works on `copies` rows at once, each with totals of its own, so that no two threads share one.
  ColumnTotals(Evaluator& evaluator, const ir::Values& folds, const ir::Size& columns, int64_t copies,
               const ir::Size& groups);

  /// Takes these elements of a row into some of the reductions.
  void add(const ir::Values& folds, const ir::Size& copy, const Point& row, const Points& columns);
  void publish(const ir::Size& group);
  /// The kernel that combines what the groups have published, and stores the results.
  Launch finish(const Cluster& cluster) const;

 private:
  Evaluator& e_;
  ir::Values folds_;
  ir::Size columns_, groups_;
  int64_t copies_, pitch_;
  std::unordered_map<ir::Value, Buffer> totals_;  ///< By result.
};

}  // namespace tfc::compiler
