#pragma once

// How the threads of a group, and the groups of a launch, put their partial results together. The order never depends
// on which of them runs first.

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

using Combiner = FunctionRef<ir::Values(const ir::Values&, const ir::Values&)>;

/// Several reductions side by side, as one over the tuple of all their values.
class Folds {
 public:
  Folds(ElementEmitter& evaluator, ir::Values folds) : e_(evaluator), folds_(std::move(folds)) {}

  bool empty() const { return folds_.empty(); }
  /// A user's combiner on floats is taken for one.
  bool has_float_sum() const;
  ir::Values identities() const;
  /// The combination of the inputs at these points, pair by pair.
  ir::Values inputs(const Points& points) const;
  ir::Values operator()(const ir::Values& earlier, const ir::Values& later) const;
  /// Gives all of `width` neighbouring threads the totals of the first. After `combine_neighbours` they have combined
  /// the same values in different orders, and a user's combiner need be commutative only up to rounding.
  ir::Values agree(const ir::Values& totals, int width) const;
  void provide(const ir::Size& position, const ir::Values& totals) const;

 private:
  ElementEmitter& e_;
  ir::Values folds_;
};

ir::Value lane_of(ElementEmitter& e);
ir::Values shuffle_all(ElementEmitter& e, const ir::Values& values, ir::Value lane);

/// Each run of `width` neighbouring threads, a power of two, combines its values, and all of them get the result.
ir::Values combine_neighbours(ElementEmitter& e, ir::Values values, int width, Combiner combine);
/// Lane `i` gets the combination of all lanes' `rows[i]`, with a quarter of the shuffles that a row at a time takes.
ir::Values combine_rows_into_lanes(ElementEmitter& e, std::vector<ir::Values> rows, Combiner combine);
/// Threads that are `distance` apart combine their values. Threads where `wanted` is false get anything.
ir::Values combine_apart(ElementEmitter& e, const ir::Values& values, int distance, ir::Value wanted, Combiner combine);
/// How many values, one after another, that takes a thread for `count` threads.
double steps_to_combine_apart(int count);
/// The first thread's value, in all threads.
ir::Value from_first_thread(ElementEmitter& e, ir::Value value);

/// True in the last of `count` groups to get here, which then sees what the others have stored. `counter` is one of
/// the status buffer's, so it must be below rt::counter_count.
ir::Value arrives_last(ElementEmitter& e, const ir::Size& counter, const ir::Size& count);
/// The same with the counter at `place` in a cleared buffer of i32.
ir::Value arrives_last(ElementEmitter& e, const Buffer& counters, const ir::Size& place, const ir::Size& count);

}  // namespace tfc::compiler
