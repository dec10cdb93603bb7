// QR, eigenvalues and singular values: the choice of algorithm, and derivatives.
//
// The tangent of a matrix Q with orthonormal columns has two parts: `Q @ omega` within their span, for a skew-Hermitian
// omega, and any change outside it. Each rule finds both. Where two eigenvalues or singular values are equal, their
// vectors are not unique, and their entry of omega is taken to be 0.

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/differentiable.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/support.h"
#include "tfc/linalg.h"

namespace tfc::lib::dense {
namespace {

/// Runs the form of an algorithm that suits the matrices, and gives those of its results that are defined.
template <class Result>
Tensors factorize(const Tensor& a, Vectors vectors, Result (*small)(const Tensor&, Vectors),
                  Result (*blocked)(const Tensor&, Vectors)) {
  const bool is_small = fits_registers(a);
  Tensors results = leaves_of(is_small ? small(a, vectors) : blocked(flatten_batch(a), vectors));
  std::erase_if(results, [](const Tensor& result) { return !result.defined(); });
  if (!is_small)
    for (Tensor& result : results) result = unflatten_batch(result, batch_of(a));
  return results;
}

/// The tangent of a square basis, from that of its first columns. The others change only to stay orthogonal to those.
Tensor completed_tangent(const Tensor& basis, const Tensor& of_first) {
  const Dim count = of_first.size(-1);
  const Tensor overlap = matmul(adjoint(of_first), columns_of(basis, count, none));
  return reshape(concat({of_first, -matmul(columns_of(basis, 0, count), overlap)}, {-1}), basis.shape());
}

/// The first `count` columns. The result's size is `count` itself, where a slice's would be `min(count, columns)`.
Tensor first_columns(const Tensor& matrices, const Dim& count) {
  Shape shape = matrices.shape();
  shape.back() = count;
  return reshape(columns_of(matrices, 0, count), shape);
}

Tensors qr_factors(const Tensor& a, Vectors vectors) {
  const Aspect aspect = aspect_of(a);
  const bool has_more_columns = aspect == Aspect::tall && vectors == Vectors::complete;
  const TangentRule rule = [=](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Dim steps = in[0].size(aspect == Aspect::wide ? -2 : -1);
    const Tensor q = first_columns(out[0], steps);
    const Tensor r_adjoint = first_columns(adjoint(out[1]), steps);
    const Tensor triangle_adjoint = adjoint(first_columns(adjoint(r_adjoint), steps));
    // dA R^-1 = dQ + Q dR R^-1, and the last factor is upper triangular with a real diagonal.
    const Tensor divided = adjoint(solve_triangle(triangle_adjoint, adjoint(first_columns(tangents[0], steps)), {}));
    const Tensor within = matmul(adjoint(q), divided);
    const Tensor below = tril(within, -1);
    const Tensor omega = where(on_diagonal(steps), imaginary_part(within), below - adjoint(below));
    const Tensor dq = divided - matmul(q, within - omega);
    const Tensor whole_dq = has_more_columns ? completed_tangent(out[0], dq) : dq;
    return Tensors{whole_dq, triu(matmul(adjoint(out[0]), tangents[0] - matmul(dq, adjoint(r_adjoint))))};
  };
  return custom_jvp([&](const Tensors& in) { return factorize(in[0], vectors, small_qr, blocked_qr); }, rule,
                    Tensors{a});
}

/// `values[j] - values[i]` at [i, j].
Tensor gaps_between(const Tensor& values) { return as_row(values) - as_column(values); }

/// The diagonal of `adjoint(u) @ change @ v`, without its other entries.
Tensor change_of_values(const Tensor& u, const Tensor& change, const Tensor& v) {
  return sum(real(conj(u) * matmul(change, v)), {.axis = -2});
}

Spectrum eigenvectors_of(const Tensor& a) {
  const TangentRule rule = [](const Tensors&, const Tensors& out, const Tensors& tangents) {
    const Tensor& u = out[1];
    const Tensor change = matmul(matmul(adjoint(u), hermitian_part(tangents[0])), u);
    return Tensors{real(diagonal_of(change)), matmul(u, divide_or_zero(change, gaps_between(out[0])))};
  };
  const auto decompose = [](const Tensors& in) { return factorize(in[0], Vectors::reduced, small_eigh, blocked_eigh); };
  const Tensors results = custom_jvp(decompose, rule, Tensors{a});
  return {results[0], results[1]};
}

Tensor eigenvalues_of(const Tensor& a) {
  const TangentRule rule = [](const Tensors& in, const Tensors&, const Tensors& tangents) {
    const Tensor u = eigenvectors_of(in[0]).u;
    return Tensors{change_of_values(u, tangents[0], u)};
  };
  const auto values = [](const Tensors& in) { return factorize(in[0], Vectors::none, small_eigh, blocked_eigh); };
  return custom_jvp(values, rule, Tensors{a})[0];
}

}  // namespace

Spectrum singular_vectors(const Tensor& a, Vectors vectors) {
  const Aspect aspect = aspect_of(a);
  if (aspect == Aspect::wide) {
    const Spectrum of_adjoint = singular_vectors(adjoint(a), vectors);
    return {of_adjoint.values, of_adjoint.v, of_adjoint.u};
  }
  const TangentRule rule = [=](const Tensors&, const Tensors& out, const Tensors& tangents) {
    const Tensor& s = out[0];
    const Tensor u = first_columns(out[1], s.size(-1));
    const Tensor& v = out[2];
    const Tensor image = matmul(tangents[0], v);
    const Tensor change = matmul(adjoint(u), image);
    // The Hermitian part rotates u and v alike, and the rest rotates them in opposite directions.
    const Tensor hermitian = hermitian_part(change);
    const Tensor alike = divide_or_zero(hermitian, gaps_between(s));
    const Tensor opposed = divide_or_zero(change - hermitian, as_row(s) + as_column(s));
    Tensor du = matmul(u, alike + opposed);
    if (aspect == Aspect::tall) du += divide_or_zero(image - matmul(u, change), as_row(s));
    if (aspect == Aspect::tall && vectors == Vectors::complete) du = completed_tangent(out[1], du);
    return Tensors{real(diagonal_of(change)), du, matmul(v, alike - opposed)};
  };
  const auto decompose = [&](const Tensors& in) { return factorize(in[0], vectors, small_svd, blocked_svd); };
  const Tensors results = custom_jvp(decompose, rule, Tensors{a});
  return {results[0], results[1], results[2]};
}

Tensor singular_values(const Tensor& a) {
  if (aspect_of(a) == Aspect::wide) return singular_values(adjoint(a));
  const TangentRule rule = [](const Tensors& in, const Tensors&, const Tensors& tangents) {
    const Spectrum svd = singular_vectors(in[0], Vectors::reduced);
    return Tensors{change_of_values(svd.u, tangents[0], svd.v)};
  };
  const auto values = [](const Tensors& in) { return factorize(in[0], Vectors::none, small_svd, blocked_svd); };
  return custom_jvp(values, rule, Tensors{a})[0];
}

}  // namespace tfc::lib::dense

namespace tfc::linalg {

using namespace lib::dense;

Qr qr(const Operand& a, const QrOptions& options) {
  const Tensors results = fused_many(Key("linalg.qr", options.mode), a.where, {a}, [&](const Tensors& in) {
    const bool is_complete = options.mode == "complete";
    lib::require(is_complete || options.mode == "reduced", R"(qr's mode is "reduced" or "complete", but got "{}")",
                 options.mode);
    const Tensors factors = qr_factors(as_matrices("qr", in[0]), is_complete ? Vectors::complete : Vectors::reduced);
    return Tensors{factors[0].astype(result_dtype(in)), factors[1].astype(result_dtype(in))};
  });
  return {results[0], results[1]};
}

Eigh eigh(const Operand& a) {
  const Tensors results = fused_many(Key("linalg.eigh"), a.where, {a}, [](const Tensors& in) {
    const Spectrum spectrum = eigenvectors_of(as_square_matrices("eigh", in[0]));
    return Tensors{spectrum.values.astype(real_result_dtype(in)), spectrum.u.astype(result_dtype(in))};
  });
  return {results[0], results[1]};
}

Tensor eigvalsh(const Operand& a) {
  return fused(Key("linalg.eigvalsh"), a.where, {a}, [](const Tensors& in) {
    return eigenvalues_of(as_square_matrices("eigvalsh", in[0])).astype(real_result_dtype(in));
  });
}

Svd svd(const Operand& a, SvdOptions options) {
  const Tensors results = fused_many(Key("linalg.svd", options.full_matrices), a.where, {a}, [&](const Tensors& in) {
    const Vectors vectors = options.full_matrices ? Vectors::complete : Vectors::reduced;
    const Spectrum spectrum = singular_vectors(as_matrices("svd", in[0]), vectors);
    const DType dtype = result_dtype(in);
    return Tensors{spectrum.u.astype(dtype), spectrum.values.astype(real_of(dtype)), adjoint(spectrum.v).astype(dtype)};
  });
  return {results[0], results[1], results[2]};
}

Tensor svdvals(const Operand& a) {
  return fused(Key("linalg.svdvals"), a.where, {a}, [](const Tensors& in) {
    return singular_values(as_matrices("svdvals", in[0])).astype(real_result_dtype(in));
  });
}

}  // namespace tfc::linalg
