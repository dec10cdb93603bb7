#pragma once

// The factorisations for every size and batch, with derivatives and without checks. Each derivative is a formula in
// these same functions and in products, and so has derivatives too. Operands are in the dtype that work is done in.

#include <utility>

#include "stdlib/linalg/algorithms.h"

namespace tfc::lib::dense {

struct Solution {
  Tensor x;
  Tensor is_regular;  ///< For each matrix of `a`, or of the common batch: whether no pivot was zero.
};
/// The batches broadcast.
Solution solve_general(const Tensor& a, const Tensor& b);
Tensor solve_triangle(const Tensor& a, const Tensor& b, Triangle triangle);

Spectrum singular_vectors(const Tensor& a, Vectors vectors);
Tensor singular_values(const Tensor& a);

}  // namespace tfc::lib::dense
