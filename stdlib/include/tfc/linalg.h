#pragma once

// Dense linear algebra. Each function takes matrices in the last two axes, real or complex, and the axes before them
// are a batch. Integers become floats, and halves are computed in f32. Matrices of up to 16 by 16 also work inside
// `tabulate` and kernels. The Array API's other `linalg` functions, such as `cross`, are in tfc/matrices.h.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "tfc/views.h"

namespace tfc::linalg {

/// With `check`, a singular or indefinite matrix is an error that names its place in the batch. Without, its result is
/// NaN. A matrix counts as singular if a pivot is exactly zero.
struct CheckOption {
  bool check = true;
};

/// x such that `a @ x == b`, by elimination with row pivots. `b` is one vector, or matrices whose batch broadcasts.
Tensor solve(const Operand& a, const Operand& b, CheckOption options = {});
Tensor inv(const Operand& a, CheckOption options = {});

struct TriangularOptions {
  bool upper = false;          ///< Which triangle of `a` is read.
  bool unit_diagonal = false;  ///< Takes the diagonal to be ones, and does not read it.
  bool check = true;
};
Tensor solve_triangular(const Operand& a, const Operand& b, TriangularOptions options = {});

struct CholeskyOptions {
  bool upper = false;  ///< Reads the upper triangle in place of the lower, and gives the adjoint of the factor.
  bool check = true;
};
/// The lower triangle L with a positive diagonal, such that `L @ adjoint(L) == a`.
Tensor cholesky(const Operand& a, CholeskyOptions options = {});

/// A negative power is one of the inverse.
Tensor matrix_power(const Operand& a, int64_t power, CheckOption options = {});

Tensor det(const Operand& a);

struct SignedLog {
  Tensor sign;       ///< Of magnitude 1, or 0 for a singular matrix.
  Tensor logabsdet;  ///< Real.
};
/// The determinant as `sign * exp(logabsdet)`, which does not overflow.
SignedLog slogdet(const Operand& a);

struct QrOptions {
  std::string mode = "reduced";  ///< Or "complete", for a square q.
};
struct Qr {
  Tensor q;  ///< Orthonormal columns.
  Tensor r;  ///< Upper triangular, with a real diagonal.
};
Qr qr(const Operand& a, const QrOptions& options = {});

struct Eigh {
  Tensor eigenvalues;   ///< Real and ascending.
  Tensor eigenvectors;  ///< Orthonormal columns.
};
/// Of a Hermitian matrix, whose lower triangle is read. One that is not finite gives NaN, as it does in `svd`.
Eigh eigh(const Operand& a);
Tensor eigvalsh(const Operand& a);

struct SvdOptions {
  bool full_matrices = true;  ///< Whether u and vh are square.
};
struct Svd {
  Tensor u;
  Tensor s;  ///< Real and descending.
  Tensor vh;
};
/// `a == u @ diag(s) @ vh`
Svd svd(const Operand& a, SvdOptions options = {});
Tensor svdvals(const Operand& a);

struct Polar {
  Tensor u;  ///< The nearest matrix with orthonormal columns, or rows if it is wide.
  Tensor p;  ///< Hermitian and positive semidefinite.
};
/// `a == u @ p`
Polar polar(const Operand& a);

struct RankOptions {
  /// Singular values up to this fraction of the largest count as zero. It broadcasts with the batch. The default is the
  /// dtype's epsilon times the longer side.
  Tensor rtol{};
};
Tensor matrix_rank(const Operand& a, const RankOptions& options = {});
/// The Moore-Penrose inverse.
Tensor pinv(const Operand& a, const RankOptions& options = {});

struct LeastSquares {
  Tensor solution;
  Tensor residuals;  ///< The sum of squares of each column of `b - a @ solution`.
  Tensor rank;
  Tensor singular_values;
};
/// Of all x that bring `a @ x` closest to `b`, the shortest. `b` is as for `solve`.
LeastSquares lstsq(const Operand& a, const Operand& b, const RankOptions& options = {});

struct VectorNormOptions {
  Axes axis{};
  bool keepdims = false;
  double ord = 2;  ///< Any number or infinity. 0 counts what is not zero.
};
/// Unlike `tfc::norm`, it scales the entries so that their powers neither overflow nor vanish.
Tensor vector_norm(const Operand& x, const VectorNormOptions& options = {});

/// For matrices: "fro", "nuc", or 1, 2 or infinity with either sign.
using Order = std::variant<double, std::string>;

struct MatrixNormOptions {
  bool keepdims = false;
  Order ord = "fro";
};
Tensor matrix_norm(const Operand& x, const MatrixNormOptions& options = {});

struct AnyNormOptions {
  std::optional<Order> ord{};
  Axes axis{};
  bool keepdims = false;
};
/// NumPy's: a vector norm over one axis, and a matrix norm over two. With neither option, the 2-norm of all entries.
Tensor norm(const Operand& x, const AnyNormOptions& options = {});

}  // namespace tfc::linalg
