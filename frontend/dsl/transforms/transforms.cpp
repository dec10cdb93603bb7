#include "tfc/transforms.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/autodiff/autodiff.h"
#include "compiler/transform/batch.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/control_flow.h"
#include "tfc/creation.h"
#include "tfc/warning.h"

namespace tfc {
namespace detail {
namespace {

/// A node of its own, so that a gradient for it leaves out other uses of the same value.
Tensor fresh(const Tensor& x) {
  if (!is_inexact(x.dtype())) fail("a gradient needs floats, but got {}", tfc::describe(x));
  return wrap(builder().apply(Op::copy, value_of(x)), x.is_weak());
}

Tensors fresh(Tensors tensors) {
  for (Tensor& x : tensors) x = fresh(x);
  return tensors;
}

/// Cotangents for x, with zeros where nothing flows.
Tensors pull_back(const Tensors& y, const Tensors& cotangents, const Tensors& x) {
  if (y.size() != cotangents.size()) fail("there are {} cotangents for {} results", cotangents.size(), y.size());
  Values outputs, seeds;
  for (size_t i = 0; i < y.size(); ++i) {
    if (!y[i].defined() || !cotangents[i].defined() || !is_inexact(y[i].dtype())) continue;
    outputs.push_back(value_of(y[i]));
    seeds.push_back(value_of(broadcast_view("a cotangent", converted(cotangents[i], {y[i].dtype()}), sizes_of(y[i]))));
  }
  for (const Tensor& input : x) {
    if (!is_inexact(input.dtype())) fail("a gradient needs floats, but got {}", tfc::describe(input));
    if (input.is_number()) fail("a plain number is folded into its uses, so it has no gradient; make it a tensor");
  }
  const Values inputs = values_of(x), found = autodiff::vjp(builder(), outputs, seeds, inputs);
  Tensors gradients;
  for (size_t i = 0; i < x.size(); ++i)
    gradients.push_back(
        wrap(found[i] != ir::no_value ? found[i] : builder().full(builder().type(inputs[i]), 0), x[i].is_weak()));
  return gradients;
}

/// What `vjp` and `jvp` share. Inside one trace it calls `body` on fresh copies of x, and on the `companions`, which
/// are the cotangents or tangents. Returns the body's two lists of results.
std::pair<Tensors, Tensors> paired(const Tensors& x, const Tensors& companions, Location where,
                                   FunctionRef<std::pair<Tensors, Tensors>(const Tensors&, const Tensors&)> body) {
  size_t first_count = 0;
  const Tensors all = traced_call(
      ir::joined(x, companions),
      [&](const Tensors& in) {
        const auto [first, second] = body(fresh(ir::head(in, x.size())), ir::tail(in, x.size()));
        first_count = first.size();
        return ir::joined(first, second);
      },
      where);
  return {ir::head(all, first_count), ir::tail(all, first_count)};
}

/// Warns if y does not depend on some x that was computed in the trace. That is most likely a mistake, as in
/// `grad(f(x), x[0])`. A variable or an argument may well go unused, as parts of a model do, so those cause no warning.
void warn_of_unused(const Tensor& y, const Tensors& xs) {
  const ir::Graph& graph = builder().graph();
  std::set<Value> unused;
  for (const Tensor& x : xs) {
    if (!x.is_traced()) continue;
    const Value v = value_of(x);
    const bool is_argument = graph[v].op == Op::param || graph[v].op == Op::copy;
    if (!is_argument && !Trace::current()->variable_reads.contains(v)) unused.insert(v);
  }
  std::unordered_set<Value> seen;
  Values pending{value_of(y)};
  while (!pending.empty() && !unused.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    if (v < *unused.begin() || !seen.insert(v).second) continue;
    unused.erase(v);
    pending = ir::joined(ir::joined(std::move(pending), graph[v].args), graph.captures(v));
  }
  if (unused.empty()) return;
  warn(
      fmt::format("grad(y, x) is zero, since y was not computed from this x, a {}; for a part or a copy of a tensor, "
                  "take the gradient for the tensor itself: grad(y, w)[0], not grad(y, w[0])",
                  tfc::describe(wrap(*unused.begin()))));
}

auto on_lists(FunctionRef<Tensor(const Tensor&)> f) {
  return [f](const Tensors& in) { return Tensors{f(in[0])}; };
}

/// The blocks of a Jacobian between `start` and each of `ends`. In forward mode `start` is an argument and the ends are
/// results, and in reverse mode it is the other way round. It differentiates along one direction, and batches that over
/// the rows of an identity matrix.
Values derivatives_from(Value start, const Values& ends, Mode mode) {
  ir::Builder& b = builder();
  const ir::Type type = b.type(start);
  if (is_complex(type.dtype))
    fail("{} needs real {}, but got {}; split them with real and imag", mode == Mode::forward ? "jacfwd" : "jacrev",
         mode == Mode::forward ? "arguments" : "results", name_of(type.dtype));
  const Sizes count{type.numel()}, square{count[0], count[0]};
  const Value basis = b.cast(b.apply(Op::eq, b.iota(square, 0), b.iota(square, 1)), type.dtype);
  b.open(ir::Region::Kind::member);
  const Value direction = b.param(type);
  Values found = mode == Mode::forward ? autodiff::jvp(b, ends, {start}, {direction}).tangents
                                       : autodiff::vjp(b, {start}, {direction}, ends);
  for (size_t i = 0; i < ends.size(); ++i)
    if (found[i] == ir::no_value) found[i] = b.full(b.type(ends[i]), 0);
  const ir::Region& one = b.graph().regions[b.close(found)];
  const std::vector<ir::Batched> all = ir::batch(b, one, count, {b.reshape(basis, ir::joined(count, type.shape))});
  for (size_t i = 0; i < ends.size(); ++i) {
    const Value stacked = ir::spread(b, all[i], count);
    const Sizes own = b.shape(ends[i]);
    found[i] = mode == Mode::forward
                   ? b.reshape(b.move_axis(stacked, 0, static_cast<int>(own.size())), ir::joined(own, type.shape))
                   : b.reshape(stacked, ir::joined(type.shape, own));
  }
  return found;
}

}  // namespace

Tensors value_and_grad(FlatFunction f, const Tensors& arguments, const std::vector<bool>& wanted, Location where) {
  const CallingSite site(where);
  const auto body = [&](Tensors in) {
    Tensors inputs;
    for (size_t i = 0; i < in.size(); ++i) {
      if (!wanted[i]) continue;
      in[i] = fresh(in[i]);
      inputs.push_back(in[i]);
    }
    const Tensors results = site.call(f, in);
    if (results.empty()) fail("a gradient needs a function with a result");
    return ir::joined(results, grad(results[0], inputs));
  };
  return traced_call(arguments, body, where);
}

Tensors jacobian(FlatFunction f, const Tensors& arguments, const std::vector<bool>& wanted, Mode mode, Location where) {
  const CallingSite site(where);
  const auto body = [&](Tensors in) {
    Values inputs;
    for (size_t i = 0; i < in.size(); ++i) {
      if (!wanted[i]) continue;
      in[i] = fresh(in[i]);
      inputs.push_back(value_of(in[i]));
    }
    const Values outputs = values_of(fresh(wrap(settled_values(site.call(f, in)))));
    const bool is_forward = mode == Mode::forward;
    const Values& starts = is_forward ? inputs : outputs;
    const Values& ends = is_forward ? outputs : inputs;
    Values blocks(outputs.size() * inputs.size());  // By output, and then by input.
    for (size_t i = 0; i < starts.size(); ++i) {
      const Values found = derivatives_from(starts[i], ends, mode);
      for (size_t k = 0; k < found.size(); ++k)
        blocks[is_forward ? k * inputs.size() + i : i * inputs.size() + k] = found[k];
    }
    return wrap(blocks);
  };
  return traced_call(arguments, body, where);
}

Tensors vmap(FlatFunction f, const Tensors& arguments, const VmapOptions& options, Location where) {
  const CallingSite site(where);
  const auto body = [&](Tensors in) {
    ir::Builder& b = builder();
    Values mapped;
    for (size_t i = 0; i < in.size(); ++i) {
      const std::optional<int> axis = options.in_axes[i];
      if (!axis) continue;
      mapped.push_back(value_of(moveaxis(in[i], checked_axis("vmap", *axis, in[i].rank()), 0)));
      require(b.shape(mapped.back())[0], Relation::equal, b.shape(mapped[0])[0],
              [&] { return "vmap needs mapped axes of equal size, but got " + describe(in); });
    }
    if (mapped.empty()) fail("vmap needs an argument to map over");
    Scopes& scopes = Trace::current()->scopes();
    Tensor slice_number;
    const auto trace_slice = [&] {
      for (size_t i = 0, next = 0; i < in.size(); ++i)
        if (options.in_axes[i]) in[i] = wrap(b.param({in[i].dtype(), ir::tail(b.shape(mapped[next++]), 1)}));
      slice_number = wrap(b.param({i64}));
      return settled_values(site.call(f, in));
    };
    const auto [region, assigned] = scopes.function(trace_slice, [&] { return slice_number; });
    const Sizes batch{b.shape(mapped[0])[0]};
    mapped.push_back(b.iota(batch, 0));
    const std::vector<ir::Batched> results = ir::batch(b, b.graph().regions[region], batch, mapped);
    const size_t returned = results.size() - assigned.size();
    for (size_t i = 0; i < assigned.size(); ++i) {
      if (results[returned + i].varies) fail("a function under vmap cannot assign a mapped value to an outer variable");
      scopes.write(assigned[i], wrap(results[returned + i].value));
    }
    Tensors outputs;
    for (size_t i = 0; i < returned; ++i)
      outputs.push_back(moveaxis(wrap(ir::spread(b, results[i], batch)), 0, options.out_axis));
    return outputs;
  };
  return traced_call(arguments, body, where);
}

/// The gradient of a conditional computes its branch again, so a checkpoint is a conditional that is always taken.
Tensors checkpoint(FlatFunction f, const Tensors& arguments, Location where) {
  const CallingSite site(where);
  if (!is_tracing()) return site.call(f, arguments);
  const uint64_t birth = next_serial();
  std::vector<Variable> results;
  const auto body = [&] {
    for (const Tensor& x : site.call(f, arguments)) {
      results.push_back(result_cell(birth));
      results.back().assign(x);
    }
  };
  Trace::current()->scopes().branch(builder().truth(true), body, [] {}, /*keep=*/true);
  return {results.begin(), results.end()};
}

}  // namespace detail

using namespace detail;

Tensor grad(const Operand& y, const Tensor& x) { return grad(y, Tensors{x})[0]; }

Tensors grad(const Operand& y, const Tensors& xs) {
  const CallSite at(y.where);
  if (!is_tracing()) fail("grad(y, x) needs traced values, so use it inside `jit`; outside, use grad(f)(x)");
  if (is_complex(y.dtype()))
    fail("a gradient needs a real result, but got {}; take its real part or its abs, or use vjp", describe(y));
  if (!is_float(y.dtype())) fail("a gradient needs a float result, but got {}", describe(y));
  Tensors gradients = pull_back({y}, {1}, xs);
  warn_of_unused(y, xs);
  return gradients;
}

Tensor stop_gradient(const Operand& x) {
  const CallSite at(x.where);
  if (!is_tracing() || x.is_number() || !is_inexact(x.dtype())) return x;
  return wrap(builder().apply(Op::stop_gradient, value_of(x)), x.is_weak());
}

std::pair<Tensors, Tensors> vjp(FlatFunction f, const Tensors& x, const Tensors& cotangents, Location where) {
  const CallingSite site(where);
  return paired(x, cotangents, where, [&](const Tensors& inputs, const Tensors& seeds) {
    const Tensors y = site.call(f, inputs);
    return std::pair{y, pull_back(y, seeds, inputs)};
  });
}

std::pair<Tensors, Tensors> jvp(FlatFunction f, const Tensors& x, const Tensors& tangents, Location where) {
  const CallingSite site(where);
  if (x.size() != tangents.size()) fail("there are {} tangents for {} inputs", tangents.size(), x.size());
  return paired(x, tangents, where, [&](const Tensors& inputs, const Tensors& directions) {
    Tensors y = site.call(f, inputs), along;
    Values given, outputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor direction = directions[i].defined() ? directions[i] : Tensor(0);
      given.push_back(
          value_of(broadcast_view("a tangent", converted(direction, {inputs[i].dtype()}), sizes_of(inputs[i]))));
    }
    for (const Tensor& result : y) outputs.push_back(value_of(result));
    const autodiff::Pushed pushed = autodiff::jvp(builder(), outputs, values_of(inputs), given);
    for (size_t i = 0; i < y.size(); ++i) {
      if (pushed.outputs[i] != outputs[i]) y[i] = wrap(pushed.outputs[i], y[i].is_weak());
      if (pushed.tangents[i] != ir::no_value) {
        along.push_back(wrap(pushed.tangents[i], y[i].is_weak()));
      } else {
        const DType dtype = is_inexact(y[i].dtype()) ? settled(y[i]).dtype() : default_float();
        along.push_back(zeros_like(y[i], dtype));
      }
    }
    return std::pair{y, along};
  });
}

std::pair<Tensor, Tensor> vjp(FunctionRef<Tensor(const Tensor&)> f, const Operand& x, const Tensor& cotangent) {
  const auto [y, pulled] = vjp(on_lists(f), Tensors{x}, {cotangent}, x.where);
  return {y[0], pulled[0]};
}

std::pair<Tensor, Tensor> jvp(FunctionRef<Tensor(const Tensor&)> f, const Operand& x, const Tensor& tangent) {
  const auto [y, pushed] = jvp(on_lists(f), Tensors{x}, {tangent}, x.where);
  return {y[0], pushed[0]};
}

}  // namespace tfc
