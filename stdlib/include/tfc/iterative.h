#pragma once

// Solvers of `a @ x == b` that only multiply by a. Their derivatives are another solve, in both modes and to any order,
// and reach b, a's values and whatever a function captures.

#include <concepts>
#include <functional>
#include <optional>
#include <utility>

#include "tfc/sparse.h"
#include "tfc/tensor.h"

namespace tfc::linalg {

/// A dense matrix, a sparse one, or a linear function that gives a tensor like its argument.
struct LinearMap {
  LinearMap() = default;
  LinearMap(Tensor matrix) : dense(std::move(matrix)) {}
  LinearMap(sparse::Matrix matrix) : compressed(std::move(matrix)) {}
  template <std::invocable<const Tensor&> F>
  LinearMap(F f) : function(std::move(f)) {}

  bool defined() const { return dense.defined() || compressed || function; }

  Tensor dense{};
  std::optional<sparse::Matrix> compressed{};
  std::function<Tensor(const Tensor&)> function{};

  template <class F>
  void fields(F&& f) {
    f(dense);
    f(compressed);
  }
};

struct IterativeOptions {
  Tensor x0{};         ///< The first guess, or zeros.
  Scalar rtol = 1e-5;  ///< The rounds end once the residual's norm is at most this times that of b.
  Dim max_steps{};     ///< By default ten for each unknown.
  /// Applies something near the inverse of a. It changes the number of rounds, and has no derivative.
  LinearMap precondition{};
  /// Whether it is an error not to converge. Otherwise the result is the last iterate.
  bool check = true;
};

/// Conjugate gradients, for a symmetric or Hermitian a that is positive definite. All of b is one system.
Tensor cg(const LinearMap& a, const Operand& b, const IterativeOptions& options = {});
/// Stabilised biconjugate gradients, for any square a.
Tensor bicgstab(const LinearMap& a, const Operand& b, const IterativeOptions& options = {});

}  // namespace tfc::linalg
