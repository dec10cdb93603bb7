#pragma once

// Over whole tensors, control flow runs on the host between launches. Inside `tabulate` or a kernel it is per thread.
// Bodies may assign variables; traced values that they make do not outlive them. A body may be traced more than once,
// while the types of plain numbers that it carries settle. Rebinding a Tensor or Variable from outside with `=` or `+=`
// is an error if it is then used after the body, or in the next round.

#include "tfc/transforms.h"

namespace tfc {

void if_(const Operand& condition, FunctionRef<void()> then);
void if_(const Operand& condition, FunctionRef<void()> then, FunctionRef<void()> otherwise);

/// `body(i)` for i in range(stop), range(start, stop) or range(start, stop, step).
void for_(const Operand& stop, FunctionRef<void(const Tensor&)> body);
void for_(const Operand& start, const Tensor& stop, FunctionRef<void(const Tensor&)> body);
void for_(const Operand& start, const Tensor& stop, const Tensor& step, FunctionRef<void(const Tensor&)> body);

struct WhileOptions {
  Dim max_steps{};  ///< Ends the loop after this many rounds.
};
void while_(FunctionRef<Tensor()> condition, FunctionRef<void()> body, const WhileOptions& options = {},
            Location where = Location::current());

/// Leave the innermost loop, or its round, from inside an `if_`. What follows in the body is skipped when the program
/// runs, so a loop with explicit carries keeps those that the round began with.
void break_(Location where = Location::current());
void continue_(Location where = Location::current());

/// `body(i)` for each i below `count`, while tracing, so that i is a constant.
void unroll(int count, FunctionRef<void(int)> body);

/// Raises `message` if any element of `condition` is false when the program runs. Each "{}" in it takes the next of up
/// to two integer `values`, which broadcast with the condition. Variables keep the values that they had before the
/// call.
void check(const Operand& condition, const std::string& message, const Tensors& values = {});

/// Names the kernels that `body` traces or launches, for the profiler. Regions nest.
void region(const std::string& name, FunctionRef<void()> body);

/// The tensor whose element at each index of `shape` is `f(index)`. If f gives tensors, their axes follow.
Tensors tabulate_many(const Shape& shape, FlatFunction f, Location where = Location::current());

/// Whether the body of a `tabulate`, a kernel or a combiner is being traced.
bool is_in_thread();

/// Applies one elementwise body to member k of every list, for all k, with launches and compile time that do not grow
/// with their number. The members of one k have equal sizes, and the body sees them flattened, followed by k. It may
/// capture scalars and index small tensors by k. A result of the members' length becomes a list shaped like the first
/// one; a result that is their `sum`, `min` or `max` becomes a list with one vector that holds it for each k.
std::vector<Tensors> foreach (const std::vector<Tensors>& lists,
                              FunctionRef<Tensors(const Tensors&, const Tensor&)> body,
                              Location where = Location::current());

/// Inside `jit`: a *ticket*, which is a list of integers to make random numbers from. It differs in each call, each
/// thread and each slice of `vmap`. Its first entry is `advance(state)`, which also becomes the new `state`: at once,
/// or after the outermost body that has threads or slices. Each such body adds two entries: the i64 number of this
/// thread or slice, and a u64 count of the tickets that it has taken.
Tensors take_ticket(const Variable& state, Tensor (*advance)(const Tensor&), Location where = Location::current());

namespace detail {

/// The size of the open trace so far.
int64_t traced_op_count();

Tensors cond(const Operand& condition, FunctionRef<Tensors()> then, FunctionRef<Tensors()> otherwise);
Tensors loop(const Operand& count, const Tensors& initial, FunctionRef<Tensors(const Tensor&, const Tensors&)> body);
Tensors while_loop(FunctionRef<Tensor(const Tensors&)> condition, const Tensors& initial, FlatFunction body,
                   const WhileOptions& options, Location where);

/// A cell for one of an interpreter's names, which traced control flow may rebind. Only inside a trace. Unlike a
/// variable:
/// - It may change its type. Reading it fails after paths or rounds that disagree on the type.
/// - It may be undefined, and `value()` then gives `none`. That is also so after control flow that set it on some paths
///   only. With `fill_with_zeros` the other paths give zeros instead, and each path may set it only once.
/// - If `initial` is undefined, it counts as made before the branches and loops that are open.
Variable local(const Tensor& initial, std::string name, bool fill_with_zeros = false);

/// Runs `body`, which may call the function that it is given to skip the rest of itself, also from inside traced
/// conditionals and loops. Only inside a trace.
void block(FunctionRef<void(FunctionRef<void()> leave)> body);

template <size_t N, class F>
auto call_with(F& f, const Tensors& index) {
  return [&]<size_t... I>(std::index_sequence<I...>) { return f(index[I]...); }(std::make_index_sequence<N>());
}

}  // namespace detail

/// The result of one branch. Both give nests of the same form.
template <class Then, class Otherwise>
auto cond(const Operand& condition, Then then, Otherwise otherwise) {
  detail::ResultNestOf<decltype(then())> result;
  const Tensors leaves = detail::cond(
      condition,
      [&] {
        result = then();
        return leaves_of(result);
      },
      [&] {
        result = otherwise();
        return leaves_of(result);
      });
  return with_leaves(result, leaves);
}

/// `carry = body(i, carry)`, `count` times. The carry is a nest.
template <class Carry, class Body>
auto loop(const Operand& count, const Carry& initial, Body body) {
  const detail::ResultNestOf<Carry> form(initial);
  return with_leaves(form, detail::loop(count, leaves_of(form), [&](const Tensor& i, const Tensors& carry) {
                       return leaves_of(decltype(form)(body(i, with_leaves(form, carry))));
                     }));
}

/// `carry = body(carry)` while `condition(carry)`.
template <class Condition, class Carry, class Body>
auto while_loop(Condition condition, const Carry& initial, Body body, const WhileOptions& options = {},
                Location where = Location::current()) {
  const detail::ResultNestOf<Carry> form(initial);
  const auto test = [&](const Tensors& carry) -> Tensor { return condition(with_leaves(form, carry)); };
  const auto step = [&](const Tensors& carry) { return leaves_of(decltype(form)(body(with_leaves(form, carry)))); };
  return with_leaves(form, detail::while_loop(test, leaves_of(form), step, options, where));
}

/// `tabulate({h, w}, [&](Tensor i, Tensor j) { ... })`. The function may return a nest.
template <size_t N, class F>
auto tabulate(const Dim (&shape)[N], F f, Location where = Location::current()) {
  detail::ResultNestOf<decltype(detail::call_with<N>(f, {}))> result;
  const auto flat = [&](const Tensors& index) {
    result = detail::call_with<N>(f, index);
    return leaves_of(result);
  };
  const Tensors leaves = tabulate_many(Shape(shape, shape + N), flat, where);
  return with_leaves(result, leaves);
}

}  // namespace tfc
