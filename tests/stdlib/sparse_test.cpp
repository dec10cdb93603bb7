// The C++ interface of sparse matrices, iterative solvers and neighbour search. tests/sparse covers their values.

#include "tfc/sparse.h"
#include "tests/support/test.h"
#include "tfc/iterative.h"
#include "tfc/spatial.h"

namespace tfc::test {

TEST_CASE("a solver takes a sparse matrix, a dense one or a lambda") {
  const Tensor values = array({4.0, 1.0, 1.0, 3.0}), b = array({6.0, 7.0}), want = array({1.0, 2.0});
  const sparse::Matrix a = sparse::csr(values, array({0, 1, 0, 1}), array({0, 2, 4}), {2, 2});
  CHECK_EQUAL(matmul(a, want), b);
  CHECK_CLOSE(jit([](const sparse::Matrix& m, const Tensor& y) { return linalg::cg(m, y); })(a, b), want);
  CHECK_CLOSE(linalg::bicgstab(a.to_dense(), b, {.precondition = [&](const Tensor& r) { return r / a.diagonal(); }}),
              want);

  const auto first = [&](const Tensor& v) {
    return Tensor(linalg::cg([&](const Tensor& x) { return matmul(a.with_values(v), x); }, b)[0]);
  };
  CHECK_CLOSE(grad(first)(values), array({-3.0, -6.0, 1.0, 2.0}) / 11);
  CHECK_THROWS_WITH(linalg::cg(a, b, {.max_steps = 1}), mentions("did not converge in 1 steps"));
}

TEST_CASE("neighbours are found across a periodic boundary") {
  const Jagged near = spatial::neighbours(array({{0.05}, {0.5}, {0.95}}), 0.2, {.box = 1.0});
  CHECK_EQUAL(near.offsets, array({0, 1, 1, 2}));
  CHECK_EQUAL(near.values, array({2, 0}));
}

}  // namespace tfc::test
