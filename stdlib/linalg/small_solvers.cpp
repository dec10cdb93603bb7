// Elimination, substitution and Cholesky's method in one thread's registers.

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/registers.h"
#include "stdlib/linalg/scalars.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

/// With more right-hand sides than this, each gets a thread of its own.
constexpr int64_t most_sides_in_thread = 8;

/// Makes `a` upper triangular, does the same to the rows of `b`, and tells whether it swapped an odd number of times.
/// What is left below the diagonal means nothing.
Tensor eliminate(SmallMatrix& a, SmallMatrix& b) {
  const int n = a.rows();
  Tensor is_odd = zeros({}, bool_);
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      const Tensor is_larger = rough_magnitude(a(i, k)) > rough_magnitude(a(k, k));
      a.swap_rows_if(is_larger, k, i);
      b.swap_rows_if(is_larger, k, i);
      is_odd = is_odd != is_larger;
    }
    // Below a pivot of zero there are only zeros.
    const Tensor divisor = where(a(k, k) == 0, 1, a(k, k));
    for (int i = k + 1; i < n; ++i) {
      // A true division makes a repeated row cancel exactly, where a reciprocal would leave a tiny pivot.
      const Tensor multiple = a(i, k) / divisor;
      for (int j = k + 1; j < n; ++j) a(i, j) = a(i, j) - multiple * a(k, j);
      for (int j = 0; j < b.columns(); ++j) b(i, j) = b(i, j) - multiple * b(k, j);
    }
  }
  return is_odd;
}

void substitute(const SmallMatrix& a, SmallMatrix& b, Triangle triangle) {
  const int n = a.rows();
  const auto row_at = [&](int step) { return triangle.upper ? n - 1 - step : step; };
  for (int j = 0; j < b.columns(); ++j) {
    for (int step = 0; step < n; ++step) {
      const int i = row_at(step);
      for (int earlier = 0; earlier < step; ++earlier)
        b(i, j) = b(i, j) - a(i, row_at(earlier)) * b(row_at(earlier), j);
      if (!triangle.unit_diagonal) b(i, j) = b(i, j) / a(i, i);
    }
  }
}

/// `solve` changes its second operand into the solution.
Tensor solve_in_threads(const Tensor& a, const Tensor& b, FunctionRef<void(SmallMatrix&, SmallMatrix&)> solve) {
  const auto body = [&](std::vector<SmallMatrix>& own) {
    solve(own[0], own[1]);
    return Tensors{own[1].tensor()};
  };
  if (is_at_most(b, -1, most_sides_in_thread)) return for_each_matrix({a, b}, body)[0];
  const Tensor sides = as_column(matrix_transpose(b));
  const Tensor solutions = for_each_matrix({with_batch(expand_dims(a, -3), batch_of(sides)), sides}, body)[0];
  return matrix_transpose(squeeze(solutions, {-1}));
}

Tensor has_no_zero_pivot(const SmallMatrix& eliminated) {
  Tensor is_regular = ones({}, bool_);
  for (int k = 0; k < eliminated.rows(); ++k) is_regular = is_regular & (eliminated(k, k) != 0);
  return is_regular;
}

}  // namespace

Pivots small_pivots(const Tensor& a) {
  const Tensors results = for_each_matrix({a}, [](std::vector<SmallMatrix>& own) {
    SmallMatrix& matrix = own[0];
    SmallMatrix no_sides;
    const Tensor is_odd = eliminate(matrix, no_sides);
    Tensors pivots;
    for (int k = 0; k < matrix.rows(); ++k) pivots.push_back(matrix(k, k));
    return Tensors{vector_of(pivots, matrix.dtype()), where(is_odd, -1, 1).astype(real_of(matrix.dtype()))};
  });
  return {results[0], results[1]};
}

std::pair<Tensor, Tensor> small_solve(const Tensor& a, const Tensor& b) {
  const auto solve = [](SmallMatrix& matrix, SmallMatrix& sides) {
    eliminate(matrix, sides);
    substitute(matrix, sides, {.upper = true});
  };
  if (!is_at_most(b, -1, most_sides_in_thread))
    return {solve_in_threads(a, b, solve), all(small_pivots(a).values != 0, {.axis = -1})};
  const Tensors results = for_each_matrix({a, b}, [&](std::vector<SmallMatrix>& own) {
    solve(own[0], own[1]);
    return Tensors{own[1].tensor(), has_no_zero_pivot(own[0])};
  });
  return {results[0], results[1]};
}

Tensor small_solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle) {
  return solve_in_threads(a, b, [&](SmallMatrix& matrix, SmallMatrix& sides) { substitute(matrix, sides, triangle); });
}

std::pair<Tensor, Tensor> small_cholesky(const Tensor& a) {
  const Tensors results = for_each_matrix({a}, [](std::vector<SmallMatrix>& own) {
    SmallMatrix& low = own[0];
    const int n = low.rows();
    Tensor is_definite = ones({}, bool_);
    for (int j = 0; j < n; ++j) {
      for (int i = j; i < n; ++i)
        for (int k = 0; k < j; ++k) low(i, j) = low(i, j) - low(i, k) * conj(low(j, k));
      const Tensor root = sqrt(real(low(j, j)));
      is_definite = is_definite & (root > 0);
      low(j, j) = root.astype(low.dtype());
      for (int i = j + 1; i < n; ++i) {
        low(i, j) = low(i, j) / root;
        low(j, i) = zeros({}, low.dtype());
      }
    }
    return Tensors{low.tensor(), is_definite};
  });
  return {results[0], results[1]};
}

}  // namespace tfc::lib::dense
