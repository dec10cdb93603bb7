#pragma once

// How the threads of a group, and the groups of a launch, put their partial results together. The order never depends
// on which of them runs first.

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

using Combiner = FunctionRef<ir::Values(const ir::Values&, const ir::Values&)>;

/// Several reductions side by side, as one over the tuple of all their values.
class Folds {
 public:
  Folds(ElementEmitter& emitter, ir::Values folds) : e_(emitter), folds_(std::move(folds)) {}

  bool empty() const { return folds_.empty(); }
  /// Whether any adds floats. A user's combiner on floats is assumed to.
  bool has_float_sum() const;
  ir::Values identities() const;
  /// Combines the inputs at these points in a balanced tree. A point whose mask is false counts as the identity.
  ir::Values inputs(const Points& points) const;
  ir::Values operator()(const ir::Values& earlier, const ir::Values& later) const;
  /// Broadcasts the totals of the first of `width` neighbouring threads to the others. After `combine_neighbours` they
  /// have combined the same values in different orders, so with a user's combiner their totals may round differently.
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
/// Threads whose numbers are equal modulo `distance` combine their values, through group memory. In threads where
/// `wanted` is false the result is undefined.
ir::Values combine_apart(ElementEmitter& e, const ir::Values& values, int distance, ir::Value wanted, Combiner combine);
/// How many values a thread combines one after another in `combine_apart`, if `count` threads share a result.
double steps_to_combine_apart(int count);
/// The first thread's value, in all threads.
ir::Value from_first_thread(ElementEmitter& e, ir::Value value);

/// True in the last of `count` groups to get here, which then sees what the others have stored. `counter` is one of
/// the status buffer's, so it must be below rt::counter_count.
ir::Value arrives_last(ElementEmitter& e, const ir::Size& counter, const ir::Size& count);
/// The same with the counter at `place` in a cleared buffer of i32.
ir::Value arrives_last(ElementEmitter& e, const Buffer& counters, const ir::Size& place, const ir::Size& count);

}  // namespace tfc::compiler
