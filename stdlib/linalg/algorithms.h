#pragma once

// stdlib/linalg has dense linear algebra on batches of matrices. Like all of stdlib, it may use only the public DSL and
// the rest of stdlib. It has three layers: the public functions check their arguments, differentiable.h chooses an
// algorithm and adds derivatives, and this header declares the algorithms.
//
// These have no checks or derivatives. Each has a small form, for matrices in one thread's registers, which takes any
// batch, and a blocked form for all others, whose batch is one axis. Operands have the same batch.

#include <cstdint>
#include <utility>

#include "tfc/dsl.h"

namespace tfc::lib::dense {

/// Which entries of a matrix are read.
struct Triangle {
  bool upper = false;
  bool unit_diagonal = false;
};

/// What elimination leaves on the diagonal, and 1 or -1 for an even or odd number of swaps.
struct Pivots {
  Tensor values;
  Tensor sign;
};

/// `a == u @ diag(values) @ adjoint(v)`, for `eigh` with u alone. Vectors that were not asked for are undefined.
struct Spectrum {
  Tensor values;
  Tensor u{};
  Tensor v{};

  template <class F>
  void fields(F&& f) {
    f(values);
    f(u);
    f(v);
  }
};
/// Which columns of an orthogonal factor are wanted: none, as many as the shorter side has, or a square matrix.
enum class Vectors : uint8_t { none, reduced, complete };

// In registers.

Pivots small_pivots(const Tensor& a);
/// The solution, and whether no pivot was zero.
std::pair<Tensor, Tensor> small_solve(const Tensor& a, const Tensor& b);
Tensor small_solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle);
/// The lower factor, and whether the matrix was positive definite.
std::pair<Tensor, Tensor> small_cholesky(const Tensor& a);
std::pair<Tensor, Tensor> small_qr(const Tensor& a, Vectors vectors);
Spectrum small_eigh(const Tensor& a, Vectors vectors);
/// `a` must not be wide.
Spectrum small_svd(const Tensor& a, Vectors vectors);

// In blocks.

/// `a[order] == L @ U`. Both triangles share `factors`, in which L's unit diagonal is left out.
struct Lu {
  Tensor factors;
  Tensor order;
  Tensor sign;
};
Lu blocked_lu(const Tensor& a);
Tensor blocked_solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle);
/// The same for a triangle that is no wider than a panel.
Tensor solve_panel_triangle(const Tensor& a, const Tensor& b, Triangle triangle);
/// The diagonal of an indefinite matrix's factor has an entry that is not positive.
Tensor blocked_cholesky(const Tensor& a);
std::pair<Tensor, Tensor> blocked_qr(const Tensor& a, Vectors vectors);
Spectrum blocked_eigh(const Tensor& a, Vectors vectors);
Spectrum blocked_svd(const Tensor& a, Vectors vectors);

}  // namespace tfc::lib::dense
