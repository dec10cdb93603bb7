#include "compiler/autodiff/checkpoints.h"

#include <algorithm>

#include "compiler/transform/threads/in_place.h"

namespace tfc::autodiff {

using namespace ir;

Checkpoints::Checkpoints(Builder& builder, Values initial, DType counter)
    : b_(builder), initial_(std::move(initial)), counter_(counter) {
  constexpr int64_t fewest_slots = 8, most_slots = 64;
  int64_t largest = 1;
  for (Value v : initial_) largest = std::max(largest, b_.graph().typical(b_.type(v).numel()));
  slots_ = std::clamp(most_local_elements / 2 / largest, fewest_slots, most_slots);
}

Values Checkpoints::first_stack() const {
  Values stack{b_.integer(i32, 0)};
  for (Value v : joined({b_.integer(counter_, 0)}, initial_)) {
    const Value empty = b_.add({Op::empty, {b_.dtype(v), joined({slots_}, b_.shape(v))}});
    stack.push_back(b_.scatter(empty, v, {stack[0]}, b_.truth(true), Atomic::exchange, true, Bounds::trusted));
  }
  return stack;
}

/// The round of the next checkpoint after `from`. The last free slot is kept for the goal.
Value Checkpoints::next_stop(Value from, Value goal, Value top) const {
  const auto number = [&](int64_t value) { return b_.integer(counter_, value); };
  const Value gap = b_.apply(Op::sub, goal, from);
  const Value free = b_.apply(Op::sub, number(slots_ - 1), b_.cast(top, counter_));
  // A step is about four times the gap over the free slots. Shifts spare a CPU's lanes a division.
  const auto long_step = [&] {
    Value step = gap;
    for (const auto& [least_free, shift] : {std::pair(2, 1), {8, 2}, {24, 3}, {48, 4}})
      step = b_.select(b_.apply(Op::le, number(least_free), free), b_.apply(Op::shr, gap, number(shift)), step);
    return Values{b_.apply(Op::max, step, number(1))};
  };
  return b_.apply(Op::add, from, b_.cond(b_.apply(Op::lt, free, gap), long_step, [&] { return Values{number(1)}; })[0]);
}

Values Checkpoints::pop(Values& stack, Value goal, Round round) const {
  Values top;  // Its round's number, and its carries.
  for (Value all : tail(stack, 1)) top.push_back(b_.gather(all, {stack[0]}, b_.truth(true), Bounds::trusted));
  const Value start = top[0];
  // The loop's state is the round of the next checkpoint, then the stack, and then the carries.
  const auto advance = [&](Value done, const Values& state) {
    const Value stop = state[0];
    const Value i = b_.apply(Op::add, start, done);
    const Value next = b_.apply(Op::add, i, b_.integer(counter_, 1));
    const Values carries = round(i, tail(state, 1 + stack.size()));
    const Value pushes = b_.apply(Op::eq, next, stop);
    const Value slot = b_.apply(Op::add, state[1], b_.cast(pushes, i32));
    Values grown{b_.select(pushes, next_stop(next, goal, slot), stop), slot};
    for (Value v : joined({next}, carries))
      grown.push_back(b_.scatter(state[grown.size()], v, {slot}, pushes, Atomic::exchange, true, Bounds::trusted));
    return joined(std::move(grown), carries);
  };
  const Values first = joined(joined({next_stop(start, goal, stack[0])}, stack), tail(top, 1));
  const Values last = b_.repeat(b_.apply(Op::sub, goal, start), first, advance);
  stack = part(last, 1, stack.size());
  stack[0] = b_.apply(Op::sub, stack[0], b_.integer(i32, 1));
  return tail(last, 1 + stack.size());
}

}  // namespace tfc::autodiff
