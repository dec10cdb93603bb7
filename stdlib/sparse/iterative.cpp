// What surrounds the rounds of an iterative solver: its operands, its errors and its derivative. If `a(p) x = b`, a
// cotangent g of x gives b the cotangent y for which `a(p)' y = g`, and gives p what `-y` pulls back through `a(p) x`.

#include "tfc/iterative.h"

#include <fmt/core.h>

#include <string>
#include <tuple>

#include "stdlib/sparse/krylov.h"
#include "stdlib/support.h"
#include "tfc/sizes.h"

namespace tfc::linalg {
namespace {

using namespace lib;

enum class KrylovMethod : uint8_t { cg, bicgstab };

const char* name_of_method(KrylovMethod method) { return method == KrylovMethod::cg ? "linalg.cg" : "linalg.bicgstab"; }

/// All that one solve takes as tensors. A derivative's rule may use no others.
struct SolveInputs {
  Tensor b;
  Tensor x0;
  Tensor rtol;
  Tensor max_steps;
  Tensors of_matrix;  ///< The tensors that the matrix's function captures.
  Tensors of_preconditioner;

  template <class F>
  void fields(F&& f) {
    f(b);
    f(x0);
    f(rtol);
    f(max_steps);
    f(of_matrix);
    f(of_preconditioner);
  }
};

/// A solve as a differentiable function of its SolveInputs. It holds no tensors itself.
struct IterativeSolver {
  KrylovMethod method;
  TracedFunction::Call matrix;
  TracedFunction::Call preconditioner;  ///< Or empty.
  bool checks;
  bool has_guess;
  bool is_adjoint = false;     ///< Whether it solves with the adjoint of the matrix.
  bool is_derivative = false;  ///< For errors.

  Tensor operator()(const SolveInputs& inputs) const {
    const auto forward = [&](const Tensors& in) { return Tensors{run(with_leaves(inputs, in))}; };
    const auto backward = [*this, form = inputs](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
      return pull_back(with_leaves(form, in), out[0], cotangents[0]);
    };
    return custom_grad(forward, backward, leaves_of(inputs))[0];
  }

 private:
  LinearFunction bound(const TracedFunction::Call& call, const Tensors& captures) const {
    if (!call) return {};
    LinearFunction plain = [call, captures](const Tensor& x) { return call(captures, {x})[0]; };
    if (!is_adjoint) return plain;
    return [plain](const Tensor& y) { return vjp(plain, stop_gradient(y), y).second; };
  }

  Tensor run(const SolveInputs& in) const {
    const Tensor scale = scale_of(in.b);
    // For a b of zeros the tolerance is 0, which only an x of zeros meets. So the guess is dropped then.
    const Tensor guess = has_guess ? where(any(in.b != 0), in.x0 / scale, 0) : none;
    const KrylovProblem problem{bound(matrix, in.of_matrix),
                                bound(preconditioner, in.of_preconditioner),
                                in.b / scale,
                                guess,
                                in.rtol,
                                in.max_steps};
    const KrylovResult result =
        method == KrylovMethod::cg ? conjugate_gradients(problem) : stabilised_biconjugate_gradients(problem);
    if (checks) check_result(result);
    return result.x * scale;
  }

  /// At most one of these fails.
  void check_result(const KrylovResult& result) const {
    const std::string start =
        fmt::format("{}{} did not converge", is_derivative ? "the derivative of " : "", name_of_method(method));
    const char* cause = method == KrylovMethod::cg ? "the matrix or its preconditioner is not positive definite"
                                                   : "the method broke down, as it may for a singular matrix";
    check(result.is_finite, start + ": it met NaN or infinity within {} steps", {result.steps});
    check(!result.is_finite || !result.has_broken_down, fmt::format("{}: {}, as step {{}} shows", start, cause),
          {result.steps + 1});
    check(!result.is_finite || result.has_broken_down || result.has_converged,
          start + " in {} steps; raise max_steps or rtol, or give a preconditioner", {result.steps});
  }

  Tensors pull_back(const SolveInputs& in, const Tensor& x, const Tensor& cotangent) const {
    IterativeSolver adjoint = *this;
    adjoint.has_guess = false;
    adjoint.is_adjoint = method != KrylovMethod::cg && !is_adjoint;
    adjoint.is_derivative = true;
    SolveInputs for_adjoint = in;
    for_adjoint.b = cotangent;
    const Tensor y = adjoint(for_adjoint);

    SolveInputs gradients = with_leaves(in, Tensors(leaves_of(in).size()));
    gradients.b = y;
    std::vector<size_t> places;
    Tensors parameters;
    for (size_t i = 0; i < in.of_matrix.size(); ++i) {
      if (!is_inexact(in.of_matrix[i].dtype())) continue;
      places.push_back(i);
      parameters.push_back(in.of_matrix[i]);
    }
    // For the adjoint, x and y change places, which spares a derivative of a derivative.
    const auto image = [&](const Tensors& varied) {
      Tensors captures = in.of_matrix;
      for (size_t k = 0; k < places.size(); ++k) captures[places[k]] = varied[k];
      return matrix(captures, {is_adjoint ? y : x});
    };
    const Tensors pulled = vjp(image, parameters, {is_adjoint ? -x : -y}).second;
    for (size_t k = 0; k < places.size(); ++k) gradients.of_matrix[places[k]] = pulled[k];
    return leaves_of(gradients);
  }
};

Tensor matrix_entries(const LinearMap& map) { return map.compressed ? map.compressed->values : map.dense; }

void require_square(const char* solver, const char* role, const LinearMap& map, const Tensor& b) {
  const auto complaint = [&] {
    return fmt::format("{} needs a square {} with a row for each of b's, but got {} and b {}", solver, role,
                       map.compressed ? describe(*map.compressed) : describe(map.dense), describe(b));
  };
  const Shape shape = map.compressed ? map.compressed->shape() : map.dense.shape();
  if (shape.size() != 2 || b.rank() < 1 || b.rank() > 2) throw Error(complaint());
  for (const Dim& size : shape) check_equal_sizes(size, b.size(0), complaint);
}

TracedFunction traced_map(const char* solver, const char* role, const LinearMap& map, const Tensor& b) {
  if (!map.defined()) return {};
  if (!map.function) require_square(solver, role, map, b);
  const auto apply = [&](const Tensors& in) {
    if (map.compressed) return Tensors{sparse::matmul(*map.compressed, in[0])};
    if (!map.function) return Tensors{tfc::matmul(map.dense, in[0])};
    const Tensor image = map.function(in[0]);
    const auto complaint = [&] {
      return fmt::format("{} needs the function for its {} to give a tensor like its argument {}, but it gave {}",
                         solver, role, describe(b), describe(image));
    };
    if (image.rank() != b.rank()) throw Error(complaint());
    for (int axis = 0; axis < b.rank(); ++axis) check_equal_sizes(image.size(axis), b.size(axis), complaint);
    return Tensors{image};
  };
  return trace_function([&](const Tensors& in) { return Tensors{apply(in)[0].astype(b.dtype())}; }, {b});
}

Tensor solve_iteratively(KrylovMethod method, const LinearMap& a, const Operand& b, const IterativeOptions& options) {
  const char* name = name_of_method(method);
  using Operands = std::tuple<LinearMap, LinearMap, Tensor, Tensor, Tensor, Tensor>;
  const auto body = [&](const Operands& operands) {
    const auto& [matrix, preconditioner, given_b, x0, rtol, max_steps] = operands;
    require(matrix.defined(), "{} needs a matrix or a function", name);
    require_number(name, "rtol", rtol);
    check(rtol >= 0, fmt::format("{} needs an rtol of at least 0", name));
    if (max_steps.defined()) {
      require(max_steps.rank() == 0 && is_integer(max_steps.dtype()), "{} needs an integer for max_steps, but got {}",
              name, describe(max_steps));
      check(max_steps >= 0, fmt::format("{} needs max_steps of at least 0, but got {{}}", name), {max_steps});
    }
    const DType common = result_type({given_b, matrix.function ? given_b : matrix_entries(matrix)});
    const DType dtype = is_inexact(common) ? common : default_float();
    const Tensor wide_b = given_b.astype(accumulator_of(dtype));

    const TracedFunction product = traced_map(name, "matrix", matrix, wide_b);
    const TracedFunction precondition = traced_map(name, "preconditioner", preconditioner, wide_b);
    const IterativeSolver solver{method, product.call, precondition.call, options.check, x0.defined()};
    const Tensor guess = x0.defined() ? broadcast_to(x0.astype(wide_b.dtype()), wide_b.shape()) : zeros({});
    constexpr int steps_per_unknown = 10;
    const Tensor limit = max_steps.defined() ? max_steps : steps_per_unknown * wide_b.numel();
    return solver({wide_b, guess, rtol, limit, product.captures, precondition.captures}).astype(dtype);
  };
  const Operands operands{a, options.precondition, b, options.x0, options.rtol, options.max_steps};
  if (a.function || options.precondition.function) return traced_on(b.where, operands, body)[0];
  return fused_on(Key(name, options.check), b.where, operands, body)[0];
}

}  // namespace

Tensor cg(const LinearMap& a, const Operand& b, const IterativeOptions& options) {
  return solve_iteratively(KrylovMethod::cg, a, b, options);
}

Tensor bicgstab(const LinearMap& a, const Operand& b, const IterativeOptions& options) {
  return solve_iteratively(KrylovMethod::bicgstab, a, b, options);
}

}  // namespace tfc::linalg
