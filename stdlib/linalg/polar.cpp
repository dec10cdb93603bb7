// The polar decomposition, from the SVD. Unlike singular vectors it is smooth where singular values repeat, as they do
// for a body at rest. So its derivatives, of every order, are found without differentiating those vectors.

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/linalg/scalars.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

enum class Equation : bool { x_p, p_x_plus_x_p };

/// Solves `x @ p == c` or `p @ x + x @ p == c`, for `p == v @ diag(s) @ v^H`. Only the derivative reads `p`.
Tensor divide_by_stretch(Equation equation, const Tensor& p, const Tensor& c, const Tensor& s, const Tensor& v) {
  const auto solve = [&](const Tensors& in) {
    const Tensor& values = in[2];
    const Tensor& basis = in[3];
    const Tensor rotated = matmul(in[1], basis);
    if (equation == Equation::x_p) return Tensors{matmul(divide_or_zero(rotated, as_row(values)), adjoint(basis))};
    const Tensor in_basis = divide_or_zero(matmul(adjoint(basis), rotated), as_row(values) + as_column(values));
    return Tensors{matmul(matmul(basis, in_basis), adjoint(basis))};
  };
  const GradientRule rule = [equation](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Tensor for_c = divide_by_stretch(equation, in[0], cotangents[0], in[2], in[3]);
    Tensor for_p = -matmul(adjoint(out[0]), for_c);
    if (equation == Equation::p_x_plus_x_p) for_p -= matmul(for_c, adjoint(out[0]));
    return Tensors{for_p, for_c, none, none};
  };
  return custom_grad(solve, rule, Tensors{p, c, s, v})[0];
}

/// The p of `a == u @ p`.
Tensor stretch_of(const Tensor& a, const Tensor& u) { return hermitian_part(matmul(adjoint(u), a)); }

/// The u of `a == u @ p`.
Tensor nearest_isometry(const Tensor& a) {
  const Aspect aspect = aspect_of(a);
  if (aspect == Aspect::wide) return adjoint(nearest_isometry(adjoint(a)));
  const auto from_svd = [](const Tensors& in) {
    const Spectrum svd = singular_vectors(in[0], Vectors::reduced);
    return Tensors{matmul(svd.u, adjoint(svd.v)), svd.values, svd.v};
  };
  // With du = u @ omega, u^H dA = omega @ p + dp. As dp is Hermitian, the skew-Hermitian part of that decides omega.
  const TangentRule rule = [aspect](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Tensor& u = out[0];
    const Tensor p = stretch_of(in[0], u);
    const Tensor change = matmul(adjoint(u), tangents[0]);
    Tensor du = matmul(u, divide_by_stretch(Equation::p_x_plus_x_p, p, change - adjoint(change), out[1], out[2]));
    if (aspect == Aspect::tall)
      du += divide_by_stretch(Equation::x_p, p, tangents[0] - matmul(u, change), out[1], out[2]);
    return Tensors{du, none, none};
  };
  return custom_jvp(from_svd, rule, Tensors{a})[0];
}

}  // namespace
}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Polar polar(const Operand& a) {
  const Tensors results = fused_many(Key("linalg.polar"), a.where, {a}, [](const Tensors& in) {
    const Tensor matrices = as_matrices("polar", in[0]);
    const Tensor u = nearest_isometry(matrices);
    return Tensors{u.astype(result_dtype(in)), stretch_of(matrices, u).astype(result_dtype(in))};
  });
  return {results[0], results[1]};
}

}  // namespace tfc::linalg
