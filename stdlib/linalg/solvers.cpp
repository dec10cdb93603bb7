// Solves, inverses and Cholesky factors: the choice of algorithm, derivatives and checks.
//
// A solve has a rule for reverse mode, and forward mode is that rule's transpose. It cannot be the other way round: to
// transpose a forward rule takes the reverse rule of the solve inside it, and so would recurse without end.

#include <cstdint>
#include <string>

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

/// `solve(b)`, for one matrix and a batch of right-hand sides, as one solve with all their columns side by side.
Tensor with_batch_as_columns(const Tensor& b, FunctionRef<Tensor(const Tensor&)> solve) {
  const Tensor rows_first = moveaxis(b, -2, 0);
  const Tensor x = solve(reshape(rows_first, {b.size(-2), product(batch_of(b)) * b.size(-1)}));
  return moveaxis(reshape(x, rows_first.shape()), 0, -2);
}

bool shares_one_large_matrix(const Tensor& a, const Tensor& b) {
  return a.rank() == 2 && b.rank() > 2 && !fits_registers(a);
}

/// The factors of a flattened batch, which a solve shares with its derivatives.
struct SharedFactors {
  Tensor factors;
  Tensor order;
  bool is_adjoint;  ///< Whether they are those of the adjoint of the matrix to solve with.
};

/// Solves with both triangles of the factors, one after the other.
Tensor substitute_twice(const SharedFactors& lu, const Tensor& b) {
  const Tensor matrices = as_column(arange(b.size(0)));
  if (!lu.is_adjoint) {
    const Tensor half = blocked_solve_triangular(lu.factors, b[{matrices, lu.order}], {.unit_diagonal = true});
    return blocked_solve_triangular(lu.factors, half, {.upper = true});
  }
  const Tensor factors = adjoint(lu.factors);
  const Tensor half = blocked_solve_triangular(factors, b, {});
  const Tensor permuted = blocked_solve_triangular(factors, half, {.upper = true, .unit_diagonal = true});
  return scatter(zeros_like(b), broadcast_arrays({matrices, lu.order}), permuted, {.unique = true});
}

/// Only the derivative reads `a`.
Tensor solve_by_factors(const Tensor& a, const Tensor& b, const SharedFactors& lu) {
  const bool is_adjoint = lu.is_adjoint;
  const auto solve = [&](const Tensors& in) { return Tensors{substitute_twice({in[2], in[3], is_adjoint}, in[1])}; };
  const GradientRule rule = [is_adjoint](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Tensor for_b = solve_by_factors(adjoint(in[0]), cotangents[0], {in[2], in[3], !is_adjoint});
    return Tensors{-matmul(for_b, adjoint(out[0])), for_b, none, none};
  };
  return custom_grad(solve, rule, Tensors{a, b, lu.factors, lu.order})[0];
}

/// The gradient shares no factors here: a thread computes them again in less time than it would take to load them.
Solution solve_in_registers(const Tensor& a, const Tensor& b) {
  const auto solve = [](const Tensors& in) { return leaves_of(small_solve(in[0], in[1])); };
  const GradientRule rule = [](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Tensor for_b = solve_in_registers(adjoint(in[0]), cotangents[0]).x;
    return Tensors{-matmul(for_b, adjoint(out[0])), for_b};
  };
  const Tensors results = custom_grad(solve, rule, Tensors{a, b});
  return {results[0], results[1]};
}

/// The lower Cholesky factor, and whether each matrix was positive definite.
Tensors lower_factor(const Tensor& a) {
  const auto factor = [](const Tensors& in) {
    if (fits_registers(in[0])) return leaves_of(small_cholesky(in[0]));
    const Tensor low = reshape(blocked_cholesky(flatten_batch(in[0])), in[0].shape());
    return Tensors{low, all(real(diagonal_of(low)) > 0, {.axis = -1})};
  };
  // From dA = dL L^H + L dL^H: L^-1 dL is the lower half of L^-1 dA L^-H.
  const TangentRule rule = [](const Tensors&, const Tensors& out, const Tensors& tangents) {
    const Tensor& low = out[0];
    const Tensor one_side = solve_triangle(low, hermitian_part(tangents[0]), {});
    const Tensor both_sides = solve_triangle(low, adjoint(one_side), {});
    const Tensor lower_half = where(on_diagonal(low.size(-1)), 0.5 * both_sides, tril(both_sides));
    return Tensors{matmul(low, lower_half), none};
  };
  return custom_jvp(factor, rule, Tensors{a});
}

/// `result` if all matrices are good. Otherwise an error, or without `checks` NaN for those that are not.
Tensor checked_or_nan(const Tensor& result, const Tensor& is_good, bool checks, const std::string& complaint,
                      const char* fault) {
  if (!checks) return nan_unless(broadcast_to(is_good, batch_of(result)), result);
  check_each(is_good, complaint, fault);
  return result;
}

Tensor checked_solution(const char* function, const Solution& solution, bool checks) {
  return checked_or_nan(solution.x, solution.is_regular, checks, fmt::format("{} needs invertible matrices", function),
                        "is singular");
}

Tensor inverse_of(const char* function, const Tensor& a, bool checks) {
  return checked_solution(function, solve_general(a, identity_like(a)), checks);
}

Tensor power_by_squaring(Tensor base, uint64_t power) {
  Tensor result;
  for (; power > 0; power /= 2) {
    if (power % 2 == 1) result = result.defined() ? matmul(result, base) : base;
    if (power > 1) base = matmul(base, base);
  }
  return result.defined() ? result : identity_like(base);
}

}  // namespace

Solution solve_general(const Tensor& a, const Tensor& b) {
  if (shares_one_large_matrix(a, b)) {
    Tensor is_regular;
    const Tensor x = with_batch_as_columns(b, [&](const Tensor& sides) {
      const Solution solution = solve_general(a, sides);
      is_regular = solution.is_regular;
      return solution.x;
    });
    return {x, is_regular};
  }
  const Shape batch = common_batch(a, b);
  const Tensor matrices = with_batch(a, batch);
  const Tensor sides = with_batch(b, batch);
  if (fits_registers(a)) return solve_in_registers(matrices, sides);

  const Tensor flat = flatten_batch(matrices);
  const Lu lu = blocked_lu(stop_gradient(flat));
  const Tensor x = solve_by_factors(flat, flatten_batch(sides), {lu.factors, lu.order, false});
  return {reshape(x, sides.shape()), reshape(all(diagonal_of(lu.factors) != 0, {.axis = -1}), batch)};
}

Tensor solve_triangle(const Tensor& a, const Tensor& b, Triangle triangle) {
  if (shares_one_large_matrix(a, b))
    return with_batch_as_columns(b, [&](const Tensor& sides) { return solve_triangle(a, sides, triangle); });
  const auto solve = [&](const Tensors& in) {
    if (fits_registers(in[0])) return Tensors{small_solve_triangular(in[0], in[1], triangle)};
    const Tensor x = blocked_solve_triangular(flatten_batch(in[0]), flatten_batch(in[1]), triangle);
    return Tensors{reshape(x, in[1].shape())};
  };
  const GradientRule rule = [triangle](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Tensor for_b = solve_triangle(adjoint(in[0]), cotangents[0], {!triangle.upper, triangle.unit_diagonal});
    const Tensor for_all = -matmul(for_b, adjoint(out[0]));
    const int skipped = triangle.unit_diagonal ? 1 : 0;
    return Tensors{triangle.upper ? triu(for_all, skipped) : tril(for_all, -skipped), for_b};
  };
  const Shape batch = common_batch(a, b);
  return custom_grad(solve, rule, Tensors{with_batch(a, batch), with_batch(b, batch)})[0];
}

}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Tensor solve(const Operand& a, const Operand& b, CheckOption options) {
  return fused(Key("linalg.solve", options.check), a.where, {a, b}, [&](const Tensors& in) {
    as_square_matrices("solve", in[0]);
    const System system("solve", in[0], in[1]);
    return system.as_given(checked_solution("solve", solve_general(system.a, system.b), options.check));
  });
}

Tensor inv(const Operand& a, CheckOption options) {
  return fused(Key("linalg.inv", options.check), a.where, {a}, [&](const Tensors& in) {
    return inverse_of("inv", as_square_matrices("inv", in[0]), options.check).astype(result_dtype(in));
  });
}

Tensor solve_triangular(const Operand& a, const Operand& b, TriangularOptions options) {
  const Key key("linalg.solve_triangular", options.upper, options.unit_diagonal, options.check);
  return fused(key, a.where, {a, b}, [&](const Tensors& in) {
    as_square_matrices("solve_triangular", in[0]);
    const System system("solve_triangular", in[0], in[1]);
    const Tensor x = solve_triangle(system.a, system.b, {options.upper, options.unit_diagonal});
    if (options.unit_diagonal) return system.as_given(x);
    const Tensor is_regular = all(diagonal_of(system.a) != 0, {.axis = -1});
    return system.as_given(checked_solution("solve_triangular", {x, is_regular}, options.check));
  });
}

Tensor cholesky(const Operand& a, CholeskyOptions options) {
  return fused(Key("linalg.cholesky", options.upper, options.check), a.where, {a}, [&](const Tensors& in) {
    const Tensor matrices = as_square_matrices("cholesky", in[0]);
    const Tensors lower = lower_factor(options.upper ? adjoint(matrices) : matrices);
    const Tensor factor =
        checked_or_nan(lower[0], lower[1], options.check, "cholesky needs positive definite matrices", "is not");
    return (options.upper ? adjoint(factor) : factor).astype(result_dtype(in));
  });
}

Tensor matrix_power(const Operand& a, int64_t power, CheckOption options) {
  return fused(Key("linalg.matrix_power", power, options.check), a.where, {a}, [&](const Tensors& in) {
    const Tensor matrices = as_square_matrices("matrix_power", in[0]);
    if (power >= 0) return power_by_squaring(in[0], power);
    const Tensor inverse = inverse_of("matrix_power", matrices, options.check);
    return power_by_squaring(inverse, -static_cast<uint64_t>(power)).astype(result_dtype(in));
  });
}

}  // namespace tfc::linalg
