#pragma once

// Gives the carries of a loop's rounds from the last to the first, in a fixed amount of memory. A stack holds those of
// some rounds, in ascending order. To reach a round, the loop runs on from the stack's top, and leaves checkpoints on
// its way: at every round if there is room, and else at distances that shrink towards the goal.
//
// With 64 slots, a loop of up to 64 rounds runs once, and one of thousands two or three times.

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

class Checkpoints {
 public:
  /// From a round's number and its carries to the next carries.
  using Round = FunctionRef<ir::Values(ir::Value, const ir::Values&)>;

  Checkpoints(ir::Builder& builder, ir::Values initial, DType counter);

  /// A stack that holds round 0. A stack is its top's slot, a vector of round numbers, and a tensor for each carry.
  ir::Values first_stack() const;
  /// The carries at the start of round `goal`, which is the last or comes just before that of the previous call.
  ir::Values pop(ir::Values& stack, ir::Value goal, Round round) const;

 private:
  ir::Value next_stop(ir::Value from, ir::Value goal, ir::Value top) const;

  ir::Builder& b_;
  ir::Values initial_;
  DType counter_;
  int64_t slots_;
};

}  // namespace tfc::autodiff
