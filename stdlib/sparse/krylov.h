#pragma once

// stdlib/sparse has sparse matrices (matrix.cpp, products.cpp) and iterative solvers (iterative.cpp). Like all of
// stdlib, it may use only the public DSL and the rest of stdlib.
//
// This header has the rounds of the iterative solvers, inside a trace. They know nothing of derivatives, and raise no
// errors.

#include <functional>

#include "tfc/tensor.h"

namespace tfc::lib {

using LinearFunction = std::function<Tensor(const Tensor&)>;

/// The elements of b are at most about 1, so that sums of their squares neither overflow nor vanish.
struct KrylovProblem {
  LinearFunction multiply;
  LinearFunction precondition;  ///< Or empty.
  Tensor b;
  Tensor x0;  ///< Or undefined.
  Tensor rtol;
  Tensor max_steps;
};

struct KrylovResult {
  Tensor x;
  Tensor steps;
  Tensor has_converged;
  Tensor is_finite;
  /// The method could not go on, and x is the iterate from before that.
  Tensor has_broken_down;
};

KrylovResult conjugate_gradients(const KrylovProblem& problem);
KrylovResult stabilised_biconjugate_gradients(const KrylovProblem& problem);

/// The largest magnitude in x, or 1 if that is 0 or x is empty.
Tensor scale_of(const Tensor& x);

}  // namespace tfc::lib
