// Determinants, as the product of the pivots. Their gradient is the matrix of cofactors, which exists where the inverse
// does not.

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/dtype_info.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

Pivots pivots_of(const Tensor& a) {
  if (fits_registers(a)) return small_pivots(a);
  const Lu lu = blocked_lu(flatten_batch(a));
  return {unflatten_batch(diagonal_of(lu.factors), batch_of(a)), reshape(lu.sign, batch_of(a))};
}

Tensor sign_of(const Pivots& pivots) {
  return pivots.sign * prod(divide_or_zero(pivots.values, abs(pivots.values)), {.axis = -1});
}

Tensor product_of(const Pivots& pivots) {
  const Tensor& values = pivots.values;
  constexpr int64_t most_plain_factors = 8;
  if (is_in_thread() || is_at_most(values, -1, most_plain_factors)) return pivots.sign * prod(values, {.axis = -1});
  // Many factors may overflow on the way to a product that does not. So powers of two are taken out of them, which
  // leaves factors near 1 that are still exact, and put back at the end in two halves.
  constexpr int largest_log = 1000;           // Its power of two, and that one's reciprocal, are finite in f64.
  constexpr int largest_exponent = 2 * 1023;  // So is the power of each half.
  const Tensor logs = clip(log2(abs(values).astype(f64)), -largest_log, largest_log);
  const Tensor totals = round(cumsum(logs, {.axis = -1}));
  const Tensor exponents = totals - round(cumsum(logs, {.axis = -1, .exclusive = true}));
  const Tensor rest = prod(values * exp2(-exponents), {.axis = -1});
  const Tensor exponent = clip(sum(exponents, {.axis = -1}), -largest_exponent, largest_exponent);
  const Tensor half = floor(exponent / 2);
  return (pivots.sign * rest * exp2(half) * exp2(exponent - half)).astype(values.dtype());
}

Tensor sum_of_entries(const Tensor& matrices) { return sum(matrices, {.axis = {-2, -1}}); }

Tensor inverse_transpose(const Tensor& a) { return matrix_transpose(solve_general(a, identity_like(a)).x); }

/// Up to 3 by 3 the cofactors are short polynomials, all of whose derivatives are right everywhere.
Tensor polynomial_cofactors(const Tensor& a) {
  const auto shifted = [&](int rows, int columns) { return roll(roll(a, -rows, {-2}), -columns, {-1}); };
  switch (static_size(a, -1)) {
    case 2: return where(on_diagonal(2), shifted(1, 1), -shifted(1, 1));
    case 3: return shifted(1, 1) * shifted(2, 2) - shifted(1, 2) * shifted(2, 1);
    default: return ones_like(a);
  }
}

/// For each entry of the vectors, the product of the others.
Tensor products_of_others(const Tensor& vectors) {
  return prod(where(on_diagonal(vectors.size(-1)), 1, as_row(vectors)), {.axis = -1});
}

/// The cofactors of `u @ diag(s) @ v^H` are those of `diag(s)` in the same bases, and so need no division. Nor does
/// their own derivative, which is taken in those bases too.
Tensor cofactors_by_svd(const Tensor& a) {
  const Spectrum svd = singular_vectors(stop_gradient(a), Vectors::reduced);
  const Tensor sign = leading(sign_of(pivots_of(matmul(svd.u, adjoint(svd.v)))), a.rank());
  const Tensor left = sign * conj(svd.u);
  const Tensor value = matmul(left * as_row(products_of_others(svd.values)), matrix_transpose(svd.v));

  const TangentRule rule = [](const Tensors& in, const Tensors&, const Tensors& tangents) {
    const Spectrum svd{in[2], in[3], in[4]};
    const Tensor& left = in[5];
    const Tensor is_diagonal = on_diagonal(in[0].size(-1));
    const Tensor change = matmul(matmul(adjoint(svd.u), tangents[0]), svd.v);
    const Tensor without_both = where(is_diagonal, 0, products_of_others(where(is_diagonal, 1, as_row(svd.values))));
    const Tensor diagonal = sum(without_both * as_row(diagonal_of(change)), {.axis = -1, .keepdims = true});
    const Tensor in_bases = where(is_diagonal, diagonal, -without_both * matrix_transpose(change));
    return Tensors{matmul(matmul(left, in_bases), matrix_transpose(svd.v))};
  };
  const auto given_value = [](const Tensors& in) { return Tensors{in[1]}; };
  return custom_jvp(given_value, rule, Tensors{a, value, svd.values, svd.u, svd.v, left})[0];
}

/// The determinant, and whether it and the inverse are far enough from zero and infinity to be multiplied.
Tensors determinant_and_regularity(const Tensor& a) {
  const Pivots pivots = pivots_of(a);
  const Tensor determinant = product_of(pivots);
  const Tensor sizes = abs(pivots.values);
  const Tensor noise = 100 * epsilon_of(a.dtype()) * reduce(sizes, 0, maximum);
  const Tensor has_clear_pivots = all(sizes > as_column(noise), {.axis = -1});
  return {determinant, has_clear_pivots & (abs(determinant) >= finfo(real_of(a.dtype())).smallest_normal)};
}

Tensor determinant_of(const Tensor& a) {
  const TangentRule rule = [](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Tensor& matrices = in[0];
    const auto by_inverse = [&] { return leading(out[0], matrices.rank()) * inverse_transpose(matrices); };
    const Tensor cofactors = is_at_most(matrices, -1, 3)
                                 ? polynomial_cofactors(matrices)
                                 : cond(all(out[1]), by_inverse, [&] { return cofactors_by_svd(matrices); });
    return Tensors{sum_of_entries(cofactors * tangents[0]), none};
  };
  return custom_jvp([](const Tensors& in) { return determinant_and_regularity(in[0]); }, rule, Tensors{a})[0];
}

Tensors sign_and_log(const Tensor& a) {
  const auto both = [](const Tensors& in) {
    const Pivots pivots = pivots_of(in[0]);
    return Tensors{sign_of(pivots), sum(log(abs(pivots.values)), {.axis = -1})};
  };
  const TangentRule rule = [](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Tensor of_log = sum_of_entries(inverse_transpose(in[0]) * tangents[0]);
    return Tensors{is_complex(of_log.dtype()) ? imaginary_part(of_log) * out[0] : none, real(of_log)};
  };
  return custom_jvp(both, rule, Tensors{a});
}

}  // namespace
}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Tensor det(const Operand& a) {
  return fused(Key("linalg.det"), a.where, {a}, [](const Tensors& in) {
    return determinant_of(as_square_matrices("det", in[0])).astype(result_dtype(in));
  });
}

SignedLog slogdet(const Operand& a) {
  const Tensors results = fused_many(Key("linalg.slogdet"), a.where, {a}, [](const Tensors& in) {
    const Tensors both = sign_and_log(as_square_matrices("slogdet", in[0]));
    return Tensors{both[0].astype(result_dtype(in)), both[1].astype(real_result_dtype(in))};
  });
  return {results[0], results[1]};
}

}  // namespace tfc::linalg
