// Conditionals, loops, checks and named regions. Outside a trace, conditionals and loops simply run on the host.

#include "frontend/dsl/trace/promotion.h"
#include "runtime/plan/executable.h"
#include "runtime/profile/profiler.h"
#include "runtime/support/interrupt.h"
#include "runtime/support/scoped_change.h"
#include "tfc/dsl.h"

namespace tfc {
namespace detail {
namespace {

/// Carries `break_` and `continue_` to a loop that runs on the host.
struct Leaving {
  bool round_only;
};
thread_local int host_loops = 0;

/// Runs one round of a loop on the host. False after a `break_`.
bool run_round(FunctionRef<void()> body) {
  rt::throw_if_interrupted();
  const ScopedChange inside(host_loops, host_loops + 1);
  try {
    body();
  } catch (const Leaving& leaving) {
    return leaving.round_only;
  }
  return true;
}

void leave_loop(bool round_only, Location where) {
  const CallSite at(where);
  if (is_tracing()) return Trace::current()->scopes().leave_loop(round_only);
  if (host_loops == 0) fail("`{}` needs a loop around it", round_only ? "continue" : "break");
  throw Leaving{round_only};  // NOLINT(hicpp-exception-baseclass): a user's handler for errors must not take it.
}

Tensor truth_of(const Tensor& condition) {
  if (ir::product(sizes_of(condition)) != 1)
    fail("a condition must have one element, but got {}; use `any`, `all` or `where`", tfc::describe(condition));
  const Tensor scalar = condition.rank() == 0 ? condition : reshape(condition, {});
  return scalar.dtype() == bool_ ? scalar : scalar != 0;
}

std::optional<bool> known_truth(const Tensor& truth) {
  if (truth.is_number() || !is_tracing()) return truth.item<bool>();
  const auto bits = builder().graph().constant(value_of(truth));
  return bits ? std::optional(*bits != 0) : std::nullopt;
}

std::optional<int64_t> example_value(Value v) {
  const auto size = builder().graph().as_size(v);
  return size ? example_of(*size) : std::nullopt;
}

/// Raises a check's error now if it is sure to fail in this call, as one that compares sizes can be. Otherwise a later
/// op might reject those sizes first, with a less helpful message. `args` are the condition and the values to show.
void raise_if_known_to_fail(const Values& args, const std::string& message) {
  const ir::Graph& graph = builder().graph();
  const ir::Node& test = graph[args[0]];
  if (builder().depth() > 1 || test.type.rank() > 0) return;
  if (test.op == Op::eq || test.op == Op::ne || test.op == Op::lt || test.op == Op::le) {
    const auto a = example_value(test.args[0]), b = example_value(test.args[1]);
    if (!a || !b || ir::evaluate(test.op, i64, bool_, *a, *b)) return;
  } else if (graph.constant(args[0]) != Bits{0}) {
    return;
  }
  std::vector<int64_t> shown;
  for (Value v : ir::tail(args, 1)) {
    const auto value = example_value(v);
    if (!value) return;
    shown.push_back(*value);
  }
  rt::raise({message, CallSite::current()}, shown);
}

/// The explicit carries of a loop: locals in a trace, and plain tensors on the host.
class Carries {
 public:
  explicit Carries(const Tensors& initial) : values_(initial) {
    if (!is_tracing()) return;
    for (const Tensor& x : initial) locals_.push_back(local(x, "a value"));
  }

  Tensors get() const { return is_tracing() ? Tensors(locals_.begin(), locals_.end()) : values_; }

  void set(const Tensors& next) {
    if (next.size() != values_.size())
      fail("a loop's body must give as many values as it takes, but takes {} and gives {}", values_.size(),
           next.size());
    for (size_t i = 0; i < next.size(); ++i) {
      const Tensor &before = values_[i], &after = next[i];
      // In a trace, Scopes checks the types.
      const bool is_checked_here = !is_tracing() && !before.is_weak() && !after.is_weak();
      if (is_checked_here && (before.dtype() != after.dtype() || before.sizes() != after.sizes()))
        fail("a loop must keep the type of what it carries, but a value enters as {} and leaves as {}",
             tfc::describe(before), tfc::describe(after));
      if (is_tracing()) locals_[i].assign(after);
    }
    if (!is_tracing()) values_ = next;
  }

 private:
  Tensors values_;
  std::vector<Variable> locals_;
};

}  // namespace

Variable result_cell(uint64_t birth) {
  Variable result = local({}, "a value", /*fill_with_zeros=*/true);
  Access::cell(result)->birth = birth;
  return result;
}

Tensors cond(const Operand& condition, FunctionRef<Tensors()> then, FunctionRef<Tensors()> otherwise) {
  const CallingSite site(condition.where);
  const Tensor truth = truth_of(condition);
  if (const auto known = known_truth(truth)) return site.call(*known ? then : otherwise);
  const uint64_t birth = next_serial();
  std::optional<std::vector<Variable>> results;
  const auto side = [&](FunctionRef<Tensors()> body) {
    const Tensors values = site.call(body);
    if (!results) {
      results.emplace();
      for (size_t i = 0; i < values.size(); ++i) results->push_back(result_cell(birth));
    }
    if (results->size() != values.size())
      fail("the branches of a conditional give {} and {} values", results->size(), values.size());
    for (size_t i = 0; i < values.size(); ++i) (*results)[i].assign(values[i]);
  };
  Trace::current()->scopes().branch(value_of(truth), [&] { side(then); }, [&] { side(otherwise); });
  return results ? Tensors(results->begin(), results->end()) : Tensors();
}

Tensors loop(const Operand& count, const Tensors& initial, FunctionRef<Tensors(const Tensor&, const Tensors&)> body) {
  const CallingSite site(count.where);
  Carries carries(initial);
  for_(count, [&](const Tensor& i) { carries.set(site.call(body, i, carries.get())); });
  return carries.get();
}

Tensors while_loop(FunctionRef<Tensor(const Tensors&)> condition, const Tensors& initial, FlatFunction body,
                   const WhileOptions& options, Location where) {
  const CallingSite site(where);
  Carries carries(initial);
  while_([&] { return site.call(condition, carries.get()); }, [&] { carries.set(site.call(body, carries.get())); },
         options);
  return carries.get();
}

int64_t traced_op_count() { return builder().graph().size(); }

void block(FunctionRef<void(FunctionRef<void()>)> body) {
  Scopes& scopes = Trace::required("a block").scopes();
  scopes.block([&](size_t exit) { body([&] { scopes.leave(exit); }); });
}

}  // namespace detail

using namespace detail;

void if_(const Operand& condition, FunctionRef<void()> then) {
  if_(condition, then, [] {});
}

void if_(const Operand& condition, FunctionRef<void()> then, FunctionRef<void()> otherwise) {
  const CallingSite site(condition.where);
  const Tensor truth = truth_of(condition);
  if (const auto known = known_truth(truth)) return site.call(*known ? then : otherwise);
  Trace::current()->scopes().branch(value_of(truth), [&] { site.call(then); }, [&] { site.call(otherwise); });
}

void for_(const Operand& stop, FunctionRef<void(const Tensor&)> body) { for_({0, stop.where}, stop, 1, body); }

void for_(const Operand& start, const Tensor& stop, FunctionRef<void(const Tensor&)> body) {
  for_(start, stop, 1, body);
}

void for_(const Operand& start, const Tensor& stop, const Tensor& step, FunctionRef<void(const Tensor&)> body) {
  const CallingSite site(start.where);
  const Tensors bounds{start, stop, step};
  for (const Tensor& bound : bounds)
    if (!is_integer(bound.dtype()) || bound.rank() != 0)
      fail("a loop's bounds must be integers, but got {}", describe(bounds));
  const ElementType type = promoted("a loop", bounds);
  const auto wide = [](const Tensor& x) {
    return is_tracing() ? converted(x, {i64, true}) : Tensor(x.item<int64_t>());
  };
  const Tensor first = wide(start), stride = wide(step), span = wide(stop) - first;
  check(stride != 0, "a loop's step cannot be 0");
  const Tensor count = ceil_divide(span, stride);
  if (!is_tracing()) {
    for (int64_t i = 0; i < count.item<int64_t>(); ++i)
      if (!run_round([&] { site.call(body, first + i * stride); })) break;
    return;
  }
  // Narrow bounds get a 32-bit counter, which takes fewer instructions on a GPU.
  const ElementType counter{size_of(type.dtype) < 4 || type.dtype == i32 ? i32 : i64, type.weak};
  Trace::current()->scopes().loop(
      value_of(converted(count, counter)), builder().truth(true),
      [&](Value round) {
        const Tensor i = converted(first, counter) + wrap(round, counter.weak) * converted(stride, counter);
        site.call(body, converted(i, type));
      },
      [] { return Tensor(true); });
}

void while_(FunctionRef<Tensor()> condition, FunctionRef<void()> body, const WhileOptions& options, Location where) {
  const CallingSite site(where);
  const auto goes_on = [&] { return truth_of(site.call(condition)); };
  const Tensor limit = options.max_steps.defined() ? options.max_steps : Dim(INT64_MAX);
  if (!is_integer(limit.dtype()) || limit.rank() != 0)
    fail("max_steps must be an integer, but got {}", describe(limit));
  if (!is_tracing()) {
    for (auto left = limit.item<int64_t>(); left > 0 && goes_on().item<bool>(); --left)
      if (!run_round([&] { site.call(body); })) break;
    return;
  }
  const Value go = value_of(goes_on());
  Trace::current()->scopes().loop(value_of(converted(limit, {i64})), go, [&](Value) { site.call(body); }, goes_on);
}

void break_(Location where) { leave_loop(false, where); }
void continue_(Location where) { leave_loop(true, where); }

void unroll(int count, FunctionRef<void(int)> body) {
  for (int i = 0; i < count; ++i) body(i);
}

void check(const Operand& condition, const std::string& message, const Tensors& values) {
  const CallSite at(condition.where);
  if (condition.is_number() && condition.item<bool>()) return;
  if (values.size() > 2) fail("a check shows at most two values, but got {}", values.size());
  fused_many({"check", message}, {}, ir::joined<Tensor>({condition}, values), [&](const Tensors& in) {
    const Sizes shape = broadcast_sizes("check", in);
    Values args;
    for (const Tensor& x : in) {
      const Tensor typed = args.empty() ? converted(x, {bool_}) : stored_as("check", x, i64);
      args.push_back(value_of(typed.rank() == 0 ? typed : broadcast_to(typed, to_shape(shape))));
    }
    raise_if_known_to_fail(args, message);
    builder().add({Op::check, ir::Type::nothing(), std::move(args), {builder().new_check(message)}});
    return Tensors();
  });
  if (!is_tracing() && !condition.is_number()) synchronize(condition.device());
}

void region(const std::string& name, FunctionRef<void()> body) {
  if (!is_tracing()) {
    const rt::HostRegion opened(name);
    return body();
  }
  ir::Builder& b = builder();
  const int outer = b.label;
  const ScopedChange label(b.label, b.graph().texts.intern(outer < 0 ? name : b.graph().texts[outer] + "/" + name));
  body();
}

}  // namespace tfc
