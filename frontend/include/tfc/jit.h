#pragma once

#include <functional>

#include "tfc/function_ref.h"
#include "tfc/nest.h"

namespace tfc {

/// What an argument must be. `spec(f32, {"n", 3})`: sizes with the same name must agree.
struct Spec {
  struct Size {
    Size(int size) : fixed(size) {}
    Size(int64_t size) : fixed(size) {}
    Size(const char* name) : name(name) {}
    Size(std::string name) : name(std::move(name)) {}

    int64_t fixed = 0;
    std::string name{};
  };

  DType dtype = f32;
  std::vector<Size> shape{};
  std::string name{};  ///< Of the argument, for messages.
};
inline Spec spec(DType dtype, std::vector<Spec::Size> shape = {}) { return {dtype, std::move(shape)}; }

/// The values of a named size that a function is compiled for, both ends included.
struct SizeRange {
  int64_t least = 0;
  int64_t most = 0;
};
using SizeRanges = std::map<std::string, SizeRange>;

/// Lets the next compiled function that takes the result overwrite its memory, if nothing else refers to it:
/// `x = step(donate(std::move(x)))`. The result cannot be used again after that call.
Tensor donate(Tensor x);

/// Whether this thread is inside `jit`, so that ops are recorded and not run.
bool is_tracing();

/// Runs `body` eagerly, even while a function is being traced. Use it where a library makes state on first use that
/// must outlive the trace, since a variable that is made inside a trace is local to it:
/// `if (!state.defined()) outside_trace([&] { state = variable(zeros({}, i64)); });`
/// `body` must use no traced tensor.
void outside_trace(FunctionRef<void()> body);

/// Makes float scans and scatters on a GPU repeatable, and lets the last `set` of a scatter win.
void set_deterministic(bool deterministic);
bool is_deterministic();

/// Makes a function's first call time a few schedules for each kernel, and keeps the fastest in the disk cache. Later
/// calls, later processes and `compile` use those while tuning is on. Deterministic mode ignores it.
void set_tuning(bool tuning);
bool is_tuning();

namespace detail {

/// Checks traced or real tensors against their specs, and gives plain numbers the spec's dtype. Returns the named
/// sizes.
std::map<std::string, Dim> conform(Tensors& tensors, const std::vector<std::optional<Spec>>& specs,
                                   Location where = Location::current());

/// Flat results, and whatever the caller needs to put them back into their nest.
struct Results {
  Tensors leaves;
  std::shared_ptr<const void> structure{};
};

/// The traces and compiled code of one function. `jit` is a typed wrapper around it, as are scripts' functions.
class Function {
 public:
  using Body = FunctionRef<Results(const Tensors&)>;

  Function();

  /// Runs the trace that fits `key` and `arguments`, after tracing `body` if there is none. Inside another trace it
  /// just calls `body`. Arguments and results may be undefined.
  Results call(const Key& key, const Tensors& arguments, Body body, Location where) const;
  /// Traces and compiles for all calls with this key and these dtypes and ranks. A spec stands in for an example that
  /// is undefined.
  void prepare(const Key& key, const Tensors& examples, const std::vector<std::optional<Spec>>& specs,
               const SizeRanges& ranges, Body body, Location where) const;
  /// Forgets every trace.
  void clear() const;

  struct State;

 private:
  friend struct Access;
  std::shared_ptr<State> state_;
};

}  // namespace detail

template <class F>
class Jitted {
 public:
  Jitted(F f, std::vector<std::optional<Spec>> specs, Location where)
      : f_(std::move(f)), specs_(std::move(specs)), where_(where) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    const std::tuple<detail::NestOf<Args>...> arguments(std::forward<Args>(args)...);
    Key key;
    Tensors leaves;
    leaves.reserve(sizeof...(Args));
    append_leaves(arguments, key, leaves);

    const auto body = [&](const Tensors& traced) { return trace(arguments, traced); };
    const detail::Results results = function_.call(key, leaves, body, where_);
    using Returned = ReturnedFor<std::tuple<detail::NestOf<Args>...>>;
    if constexpr (!std::is_void_v<Returned>)
      return with_leaves(*static_cast<const detail::ResultNestOf<Returned>*>(results.structure.get()), results.leaves);
  }

  /// Compiles for these ranges of the specs' named sizes, as in `f.prepare({{"n", {1, 64}}})`. No later call with the
  /// same dtypes, ranks and static arguments traces or compiles: other sizes and strides run general code.
  ///
  /// If the function takes anything but tensors with specs, the arguments of one call follow the ranges.
  template <class... Args>
  void prepare(const SizeRanges& ranges, Args&&... examples) const {
    if constexpr (!std::is_invocable_v<F&, detail::NestOf<Args>&...>) {
      // No example is needed for a tensor with a spec, so append undefined tensors until f can be called.
      constexpr bool may_take_more = sizeof...(Args) < 32 && (std::is_same_v<Args, Tensor> && ...);
      static_assert(may_take_more, "prepare needs an example of each argument");
      if constexpr (may_take_more) prepare(ranges, std::forward<Args>(examples)..., Tensor());
    } else {
      const std::tuple<detail::NestOf<Args>...> arguments(std::forward<Args>(examples)...);
      Key key;
      Tensors leaves;
      append_leaves(arguments, key, leaves);
      const auto body = [&](const Tensors& traced) { return trace(arguments, traced); };
      function_.prepare(key, leaves, specs_, ranges, body, where_);
    }
  }

 private:
  template <class Arguments>
  using ReturnedFor = decltype(std::apply(std::declval<F&>(), std::declval<Arguments&>()));

  template <class Arguments>
  detail::Results trace(const Arguments& arguments, Tensors traced) const {
    using Returned = ReturnedFor<Arguments>;
    using Result = std::conditional_t<std::is_void_v<Returned>, std::tuple<>, detail::ResultNestOf<Returned>>;
    if (!specs_.empty()) detail::conform(traced, specs_, where_);
    Arguments traced_arguments = with_leaves(arguments, traced);
    auto result = std::make_shared<Result>();
    if constexpr (std::is_void_v<Returned>) {
      std::apply(f_, traced_arguments);
    } else {
      *result = std::apply(f_, traced_arguments);
    }
    return {leaves_of(*result), result};
  }

  mutable F f_;
  std::vector<std::optional<Spec>> specs_;
  Location where_;
  detail::Function function_;
};

/// Traces `f` at its first call and compiles it. Numbers among the arguments are run-time values; bools, strings, and
/// which variables are passed belong to the signature, with dtypes, ranks and which sizes are 1. Variables that `f`
/// captures are read and written at each call, and everything else that it captures is frozen.
template <class F>
Jitted<F> jit(F f, Location where = Location::current()) {
  return {std::move(f), {}, where};
}

/// With a spec for each tensor among the arguments.
template <class F>
Jitted<F> jit(F f, std::vector<std::optional<Spec>> specs, Location where = Location::current()) {
  return {std::move(f), std::move(specs), where};
}

/// How a library function runs as one program: outside `jit`, `body` is compiled once per `key`, and inside it is
/// simply called. So the key must name the function and hold every host value that `body` depends on, and every tensor
/// or run-time number must go through `arguments`. Errors name `where`.
Tensor fused(const Key& key, Location where, const Tensors& arguments, FunctionRef<Tensor(const Tensors&)> body);
Tensors fused_many(const Key& key, Location where, const Tensors& arguments, FunctionRef<Tensors(const Tensors&)> body);

}  // namespace tfc
