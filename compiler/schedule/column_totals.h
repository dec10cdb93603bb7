#pragma once

// Reductions down the columns, inside a kernel that goes along the rows. A layer norm's backward pass needs both: row
// sums for the input's gradient, and column sums for the scale's. A thread that has the same columns in every row keeps
// their totals in registers. Otherwise the totals are in group memory.

#include "compiler/schedule/partial_totals.h"

namespace tfc::compiler {

class ColumnTotals {
 public:
  struct Shape {
    ir::Size columns, groups;
    /// A group works on this many rows at once, each with totals of its own, so that no two threads share one.
    int64_t copies;
    ir::Size copy;  ///< This thread's.
    /// This thread's columns, if they are the same in each call of `add`.
    Points own_columns;
  };
  ColumnTotals(ElementEmitter& emitter, const ir::Values& folds, Shape shape);

  /// Takes these elements of a row into some of the reductions.
  void add(const ir::Values& folds, const Point& row, const Points& columns);
  /// Combines the group's copies, and stores the result as this group's part of the PartialTotals.
  void publish(const ir::Size& group);
  /// The kernel that combines what the groups have published, and stores the results.
  Launch finish(const Cluster& cluster) const;

  /// The elements from one copy to the next.
  static int64_t pitch(const ir::Size& columns);

 private:
  Point place_in_group(const Point& column, ir::Value mask) const;

  ElementEmitter& e_;
  ir::Values folds_;
  Shape shape_;
  std::unordered_map<ir::Value, Buffer> in_group_, in_thread_;  ///< By result.
};

}  // namespace tfc::compiler
