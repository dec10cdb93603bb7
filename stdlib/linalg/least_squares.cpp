// Ranks, pseudo-inverses and least squares, from the SVD. Their derivatives are those at constant rank, by Golub and
// Pereyra's formula, which holds also where singular values repeat.

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/linalg/scalars.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

/// Which of the singular values `s` of `a` count. NaN does, so that it reaches the results.
Tensor is_above_noise(const Tensor& a, const Tensor& s, const Tensor& rtol) {
  const Tensor longer_side = maximum(a.size(-2), a.size(-1));
  const Tensor fraction = stop_gradient(rtol.defined() ? rtol : epsilon_of(s.dtype()) * longer_side).astype(s.dtype());
  return !(s <= as_column(fraction * reduce(s, 0, maximum)));
}

/// `svd` with the reciprocals of the values that count, and 0 for the others. No derivative may pass through `svd`.
Spectrum inverted_spectrum(const Tensor& a, const Spectrum& svd, const Tensor& rtol) {
  return {where(is_above_noise(a, svd.values, rtol), 1 / svd.values, 0), svd.u, svd.v};
}

/// For an `a` that is not wide. The value comes from `inverted`, and only the derivative reads `a`.
Tensor pseudo_inverse(const Tensor& a, const Spectrum& inverted) {
  const Tensor value = matmul(inverted.v * as_row(inverted.values), adjoint(inverted.u));
  const TangentRule rule = [](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Tensor& inverse = out[0];
    const Tensor change = adjoint(tangents[0]);
    // The products are ordered so that none gives a square matrix with the longer side of `a`.
    const Tensor within = -matmul(matmul(inverse, tangents[0]), inverse);
    const Tensor off_range = change - matmul(matmul(change, in[0]), inverse);
    const Tensor twice = matmul(matmul(change, adjoint(inverse)), inverse);
    const Tensor off_rows = twice - matmul(matmul(inverse, in[0]), twice);
    return Tensors{within + matmul(matmul(inverse, adjoint(inverse)), off_range) + off_rows};
  };
  return custom_jvp([](const Tensors& in) { return Tensors{in[1]}; }, rule, Tensors{a, value})[0];
}

Tensor pseudo_inverse_of(const Tensor& a, const Spectrum& inverted) {
  if (aspect_of(a) != Aspect::wide) return pseudo_inverse(a, inverted);
  return adjoint(pseudo_inverse(adjoint(a), {inverted.values, inverted.v, inverted.u}));
}

Spectrum without_gradients(const Spectrum& svd) {
  return {stop_gradient(svd.values), stop_gradient(svd.u), stop_gradient(svd.v)};
}

}  // namespace
}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Tensor matrix_rank(const Operand& a, const RankOptions& options) {
  return fused(Key("linalg.matrix_rank"), a.where, {a, options.rtol}, [](const Tensors& in) {
    const Tensor matrices = stop_gradient(as_matrices("matrix_rank", in[0]));
    return sum(is_above_noise(matrices, singular_values(matrices), in[1]), {.axis = -1});
  });
}

Tensor pinv(const Operand& a, const RankOptions& options) {
  return fused(Key("linalg.pinv"), a.where, {a, options.rtol}, [](const Tensors& in) {
    const Tensor matrices = as_matrices("pinv", in[0]);
    const Spectrum svd = singular_vectors(stop_gradient(matrices), Vectors::reduced);
    return pseudo_inverse_of(matrices, inverted_spectrum(matrices, svd, in[1])).astype(result_dtype({in[0]}));
  });
}

LeastSquares lstsq(const Operand& a, const Operand& b, const RankOptions& options) {
  const Tensors results = fused_many(Key("linalg.lstsq"), a.where, {a, b, options.rtol}, [](const Tensors& in) {
    const System system("lstsq", in[0], in[1]);
    const Spectrum svd = singular_vectors(system.a, Vectors::reduced);
    const Spectrum inverted = inverted_spectrum(system.a, without_gradients(svd), in[2]);
    // The value comes from applying the SVD's factors one by one, since a product with the pseudo-inverse leaves a
    // large residual. The derivatives come from that product.
    const Tensor value = matmul(inverted.v, as_column(inverted.values) * matmul(adjoint(inverted.u), system.b));
    const Tensor by_inverse = matmul(pseudo_inverse_of(system.a, inverted), system.b);
    const TangentRule of_second = [](const Tensors&, const Tensors&, const Tensors& tangents) {
      return Tensors{tangents[1]};
    };
    const auto first = [](const Tensors& both) { return Tensors{both[0]}; };
    const Tensor x = custom_jvp(first, of_second, Tensors{stop_gradient(value), by_inverse})[0];

    const DType real_dtype = real_of(system.dtype);
    const Tensor squares = sum(squared_magnitude(system.b - matmul(system.a, x)), {.axis = -2}).astype(real_dtype);
    const Tensor rank = sum(is_above_noise(system.a, svd.values, in[2]), {.axis = -1});
    return Tensors{system.as_given(x), system.is_vector ? squeeze(squares, {-1}) : squares, rank,
                   svd.values.astype(real_dtype)};
  });
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace tfc::linalg
