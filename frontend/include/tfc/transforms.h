#pragma once

// Gradients and other transforms of functions. Outside `jit`, what they return traces the function anew at each call,
// and finds its kernels in the cache.

#include <optional>

#include "tfc/jit.h"

namespace tfc {

/// The gradient of the sum of `y`, inside `jit`. It is zero for an `x` that `y` does not depend on.
Tensor grad(const Operand& y, const Tensor& x);
Tensors grad(const Operand& y, const Tensors& xs);

/// Makes traces record each value that is assigned to the variable as a leaf, which `leaf_grad` needs in order to find
/// the reads of it. Optimizers do this for their parameters.
void mark_as_parameter(const Variable& variable);
/// Inside `jit`: for each parameter, the gradient of the sum of `y` for all of its values that `y` read, added up. Each
/// is a leaf, so no gradient passes through an assignment to a parameter, whether one of these or another.
Tensors leaf_grad(const Operand& y, const std::vector<Variable>& parameters);

/// A gradient that is zero but for some rows: the sum of `values[k]` at each `rows[k]`. A row may repeat. An entry of
/// `rows` that equals the table's length is to be ignored.
struct RowGradient {
  Tensor rows;
  Tensor values;
};
/// Inside `jit`, for the gradient of a tensor of which only gathered rows were read. The dense gradient is then never
/// computed, unless something else uses it.
std::optional<RowGradient> as_row_gradient(const Operand& gradient);

/// The same value, through which no gradient flows.
Tensor stop_gradient(const Operand& x);

using FlatFunction = FunctionRef<Tensors(const Tensors&)>;

/// Calls `body` inside a trace: the open one, or else a new one, which is run and then dropped. Use it in place of
/// `fused` for a library function whose body calls a user's function or uses a user's variables. No key can describe
/// those, and a kept trace would freeze them or keep them alive. Outside `jit`, each call traces again, but finds its
/// kernels in the cache. Errors name `where`.
Tensors traced_call(const Tensors& arguments, FlatFunction body, Location where);

/// f(x), and the cotangents of x for these cotangents of f(x).
std::pair<Tensors, Tensors> vjp(FlatFunction f, const Tensors& x, const Tensors& cotangents,
                                Location where = Location::current());
/// f(x), and its derivative along `tangents`.
std::pair<Tensors, Tensors> jvp(FlatFunction f, const Tensors& x, const Tensors& tangents,
                                Location where = Location::current());

std::pair<Tensor, Tensor> vjp(FunctionRef<Tensor(const Tensor&)> f, const Operand& x, const Tensor& cotangent);
std::pair<Tensor, Tensor> jvp(FunctionRef<Tensor(const Tensor&)> f, const Operand& x, const Tensor& tangent);

/// Takes a function's inputs, its outputs and their cotangents, and gives a cotangent, or `none`, for each input. It
/// runs later, when a gradient is taken, so it must own what it captures, and get traced values only from its
/// arguments.
using GradientRule = std::function<Tensors(const Tensors& inputs, const Tensors& outputs, const Tensors& cotangents)>;

/// f(inputs), whose gradient `rule` gives.
Tensors custom_grad(FlatFunction f, GradientRule rule, const Tensors& inputs, Location where = Location::current());

/// Takes a function's inputs, its outputs and the inputs' tangents, and gives a tangent, or `none`, for each output. It
/// must be linear in the tangents, and may capture what a GradientRule may.
using TangentRule = std::function<Tensors(const Tensors& inputs, const Tensors& outputs, const Tensors& tangents)>;

/// f(inputs), whose derivative `rule` gives in both modes.
Tensors custom_jvp(FlatFunction f, TangentRule rule, const Tensors& inputs, Location where = Location::current());

/// A traced function, and apart from it the tensors that it captured. A rule can call one, with captures that it got as
/// inputs, and can differentiate it for those.
struct TracedFunction {
  using Call = std::function<Tensors(const Tensors& captures, const Tensors& arguments)>;
  Tensors captures{};
  Call call{};
};
/// Inside `jit`, traces f once, for arguments with the dtypes and shapes of `examples`. It may read variables, but not
/// assign them. The result serves the current trace only.
TracedFunction trace_function(FlatFunction f, const Tensors& examples, Location where = Location::current());

struct VmapOptions {
  /// For each argument, the axis to map over, or none to pass it whole. One entry serves all.
  std::vector<std::optional<int>> in_axes{0};
  int out_axis = 0;
};

struct MappedSegments {
  Tensors values;
  /// For each result that is cut into segments, an argument that is cut alike.
  std::vector<std::optional<size_t>> like;
};
/// Inside a trace, calls f on each segment of the arguments that have `offsets`, and on each slice of the others. The
/// offsets are i64, and ascend within their argument's length.
MappedSegments map_segments(FlatFunction f, const Tensors& values, const Tensors& offsets, Location where);

namespace detail {

/// The results of f, followed by the gradients of its first result for the arguments that are `wanted`.
Tensors value_and_grad(FlatFunction f, const Tensors& arguments, const std::vector<bool>& wanted, Location where);
enum class Mode : bool { forward, reverse };
/// For each result of f, its derivative by each argument that is `wanted`, with the result's axes first.
Tensors jacobian(FlatFunction f, const Tensors& arguments, const std::vector<bool>& wanted, Mode mode, Location where);
/// Here `in_axes` has an entry for each tensor.
Tensors vmap(FlatFunction f, const Tensors& arguments, const VmapOptions& options, Location where);
Tensors checkpoint(FlatFunction f, const Tensors& arguments, Location where);

/// A call of a function on nests, seen as one on flat tensors.
template <class F, class... Args>
struct FlatCall {
  using Arguments = std::tuple<ResultNestOf<Args>...>;
  using Result = ResultNestOf<decltype(std::apply(std::declval<const F&>(), std::declval<Arguments&>()))>;

  FlatCall(const F& f, const Args&... args) : f(f), arguments(args...) {
    int argument = 0;
    const auto note_owner = [&](const auto& nest) {
      owners.insert(owners.end(), leaves_of(nest).size(), argument);
      ++argument;
    };
    std::apply([&](const auto&... each) { (note_owner(each), ...); }, arguments);
  }

  /// For each tensor, whether it is part of this argument.
  std::vector<bool> leaves_in(int argument) const {
    std::vector<bool> is_in;
    for (const int owner : owners) is_in.push_back(owner == argument);
    return is_in;
  }

  Tensors operator()(const Tensors& leaves) {
    Arguments traced = with_leaves(arguments, leaves);
    result = std::apply(f, traced);
    return leaves_of(result);
  }

  const F& f;
  Arguments arguments;
  Result result{};
  std::vector<int> owners{};  ///< For each tensor, the argument that it is part of.
};

template <class F>
concept Transformable = !std::is_convertible_v<F, Operand>;

template <int Argnum, class F>
auto jacobian_of(F f, Mode mode, Location where) {
  return [f = std::move(f), mode, where](const auto&... args) -> Tensor {
    FlatCall call(f, args...);
    const std::vector<bool> wanted = call.leaves_in(Argnum);
    const Tensors blocks = jacobian(call, leaves_of(call.arguments), wanted, mode, where);
    if (blocks.size() != 1) throw Error("a Jacobian needs one tensor as the argument, and one as the result", where);
    return blocks[0];
  };
}

}  // namespace detail

/// A function that gives f's result and its gradient for argument `Argnum`, which may be a nest. If the result is a
/// nest, its first tensor is the one differentiated.
template <int Argnum = 0, detail::Transformable F>
auto value_and_grad(F f, Location where = Location::current()) {
  return [f = std::move(f), where](const auto&... args) {
    detail::FlatCall call(f, args...);
    const std::vector<bool> wanted = call.leaves_in(Argnum);
    const Tensors all = detail::value_and_grad(call, leaves_of(call.arguments), wanted, where);
    const std::span gradients = std::span(all).subspan(leaves_of(call.result).size());
    return std::pair{with_leaves(call.result, all), with_leaves(std::get<Argnum>(call.arguments), gradients)};
  };
}

template <int Argnum = 0, detail::Transformable F>
auto grad(F f, Location where = Location::current()) {
  return [both = value_and_grad<Argnum>(std::move(f), where)](const auto&... args) { return both(args...).second; };
}

/// A function that gives the derivative of each element of f's result by each element of argument `Argnum`. It has the
/// result's axes and then the argument's. Forward mode suits few inputs, and reverse mode few results.
template <int Argnum = 0, class F>
auto jacfwd(F f, Location where = Location::current()) {
  return detail::jacobian_of<Argnum>(std::move(f), detail::Mode::forward, where);
}
template <int Argnum = 0, class F>
auto jacrev(F f, Location where = Location::current()) {
  return detail::jacobian_of<Argnum>(std::move(f), detail::Mode::reverse, where);
}
template <int Argnum = 0, class F>
auto hessian(F f, Location where = Location::current()) {
  return jacfwd<Argnum>(jacrev<Argnum>(std::move(f), where), where);
}

/// A function that applies f to each slice of its arguments, as one batched computation.
template <class F>
auto vmap(F f, VmapOptions options = {}, Location where = Location::current()) {
  return [f = std::move(f), options = std::move(options), where](const auto&... args) {
    detail::FlatCall call(f, args...);
    const size_t given = options.in_axes.size();
    const bool is_shared = given == 1;
    if (!is_shared && given != sizeof...(args)) throw Error("vmap needs one of in_axes for each argument", where);
    VmapOptions flat{{}, options.out_axis};
    for (int owner : call.owners) flat.in_axes.push_back(options.in_axes[is_shared ? 0 : owner]);
    const Tensors results = detail::vmap(call, leaves_of(call.arguments), flat, where);
    return with_leaves(call.result, results);
  };
}

/// A function like f that keeps none of its intermediate values for the gradient, which computes them again.
template <class F>
auto checkpoint(F f, Location where = Location::current()) {
  return [f = std::move(f), where](const auto&... args) {
    detail::FlatCall call(f, args...);
    const Tensors results = detail::checkpoint(call, leaves_of(call.arguments), where);
    return with_leaves(call.result, results);
  };
}

/// A function like f whose gradient `rule` gives.
template <class F>
auto custom_grad(F f, GradientRule rule, Location where = Location::current()) {
  return [f = std::move(f), rule = std::move(rule), where](const auto&... args) {
    detail::FlatCall call(f, args...);
    const Tensors results = custom_grad(call, rule, leaves_of(call.arguments), where);
    return with_leaves(call.result, results);
  };
}

/// A function like f whose derivative `rule` gives.
template <class F>
auto custom_jvp(F f, TangentRule rule, Location where = Location::current()) {
  return [f = std::move(f), rule = std::move(rule), where](const auto&... args) {
    detail::FlatCall call(f, args...);
    const Tensors results = custom_jvp(call, rule, leaves_of(call.arguments), where);
    return with_leaves(call.result, results);
  };
}

}  // namespace tfc
