#include "tfc/linalg.h"

#include <optional>

#include "bindings/groups.h"
#include "tfc/arranging.h"
#include "tfc/matrices.h"
#include "tfc/reductions.h"

namespace tfc::script {
namespace {

linalg::Order order_from(const Value& ord) { return ord.is_text() ? linalg::Order(ord.text()) : ord.real(); }

/// The fields of a result, in order.
template <class... Fields>
Value tuple_of_fields(const Fields&... fields) {
  return tuple_of({Value(fields)...});
}

const Binding dense_functions[] = {
    {"solve(a, b, *, check=True)",
     "x such that a @ x == b, for a vector or matrices b. A singular matrix is an error, or without check gives NaN.",
     [](const Tensor& a, const Tensor& b, bool check) { return linalg::solve(a, b, {check}); }},
    {"solve_triangular(a, b, *, upper=False, unit_diagonal=False, check=True)",
     "solve, with only one triangle of a, and perhaps ones in the place of its diagonal.",
     [](const Tensor& a, const Tensor& b, bool upper, bool unit_diagonal, bool check) {
       return linalg::solve_triangular(a, b, {upper, unit_diagonal, check});
     }},
    {"inv(a, *, check=True)", "The inverse.", [](const Tensor& a, bool check) { return linalg::inv(a, {check}); }},
    {"cholesky(a, *, upper=False, check=True)",
     "The triangle L of a == L @ conj(L.mT), or its adjoint. An indefinite a is an error, or without check gives NaN.",
     [](const Tensor& a, bool upper, bool check) { return linalg::cholesky(a, {upper, check}); }},
    {"matrix_power(a, n, *, check=True)", "The product of n copies of a, or of -n copies of its inverse.",
     [](const Tensor& a, int64_t n, bool check) { return linalg::matrix_power(a, n, {check}); }},
    {"det(a)", "The determinant.", [](const Tensor& a) { return linalg::det(a); }},
    {"slogdet(a) -> tuple[Tensor, Tensor]", "The determinant's sign, and the logarithm of its magnitude.",
     [](const Tensor& a) {
       const linalg::SignedLog result = linalg::slogdet(a);
       return tuple_of_fields(result.sign, result.logabsdet);
     }},
    {R"(qr(a, *, mode="reduced") -> tuple[Tensor, Tensor])",
     R"(Orthonormal columns q and an upper triangle r, with a == q @ r. The mode "complete" makes q square.)",
     [](const Tensor& a, const std::string& mode) {
       const linalg::Qr result = linalg::qr(a, {mode});
       return tuple_of_fields(result.q, result.r);
     }},
    {"eigh(a) -> tuple[Tensor, Tensor]",
     "The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. It reads the lower triangle.",
     [](const Tensor& a) {
       const linalg::Eigh result = linalg::eigh(a);
       return tuple_of_fields(result.eigenvalues, result.eigenvectors);
     }},
    {"eigvalsh(a)", "The eigenvalues of eigh alone.", [](const Tensor& a) { return linalg::eigvalsh(a); }},
    {"svd(a, *, full_matrices=True) -> tuple[Tensor, Tensor, Tensor]",
     "u, the descending singular values s, and vh, with a == u @ diag(s) @ vh.",
     [](const Tensor& a, bool full_matrices) {
       const linalg::Svd result = linalg::svd(a, {full_matrices});
       return tuple_of_fields(result.u, result.s, result.vh);
     }},
    {"svdvals(a)", "The singular values alone.", [](const Tensor& a) { return linalg::svdvals(a); }},
    {"polar(a) -> tuple[Tensor, Tensor]", "The nearest orthonormal u, and the semidefinite p with a == u @ p.",
     [](const Tensor& a) {
       const linalg::Polar result = linalg::polar(a);
       return tuple_of_fields(result.u, result.p);
     }},
    {"matrix_rank(a, *, rtol=None)", "How many singular values exceed rtol times the largest.",
     [](const Tensor& a, const OptionalTensor& rtol) { return linalg::matrix_rank(a, {rtol}); }},
    {"pinv(a, *, rtol=None)", "The pseudo-inverse, from the singular values that matrix_rank counts.",
     [](const Tensor& a, const OptionalTensor& rtol) { return linalg::pinv(a, {rtol}); }},
    {"lstsq(a, b, *, rtol=None) -> tuple[Tensor, Tensor, Tensor, Tensor]",
     "The shortest x that brings a @ x closest to b, the residuals' sums of squares, a's rank and singular values.",
     [](const Tensor& a, const Tensor& b, const OptionalTensor& rtol) {
       const linalg::LeastSquares result = linalg::lstsq(a, b, {rtol});
       return tuple_of_fields(result.solution, result.residuals, result.rank, result.singular_values);
     }},
    {"vector_norm(x, *, axis=None, keepdims=False, ord=2)",
     "The vector norm of any order over these axes, or all. No power of an entry overflows.",
     [](const Tensor& x, const Axes& axis, bool keepdims, double ord) {
       return linalg::vector_norm(x, {axis, keepdims, ord});
     }},
    {R"(matrix_norm(x, *, keepdims=False, ord: float | str="fro"))",
     R"(The norm of each matrix: "fro", "nuc", or 1, 2 or inf with either sign.)",
     [](const Tensor& x, bool keepdims, const Value& ord) {
       return linalg::matrix_norm(x, {keepdims, order_from(ord)});
     }},
    {"norm(x, ord: float | str | None=None, axis=None, keepdims=False)",
     "NumPy's: a vector norm over one axis, and a matrix norm over two.",
     [](const Tensor& x, const Value& ord, const Axes& axis, bool keepdims) {
       return linalg::norm(x, {ord.is_none() ? std::nullopt : std::optional(order_from(ord)), axis, keepdims});
     }},
    {"diagonal(x, *, offset=0)", "The entries [i, i + offset] of each matrix.",
     [](const Tensor& x, int64_t offset) { return diagonal(x, {offset, -2, -1}); }},
    {"trace(x, *, offset=0, dtype=None)", "The sum of a diagonal of each matrix.",
     [](const Tensor& x, int64_t offset, std::optional<DType> dtype) { return trace(x, {offset, -2, -1, dtype}); }},
    {"cross(a, b, *, axis=-1)", "The same as cross.",
     [](const Tensor& a, const Tensor& b, int axis) { return cross(a, b, {axis}); }},
    {"matmul(a, b)", "a @ b", [](const Tensor& a, const Tensor& b) { return matmul(a, b); }},
    {"matrix_transpose(x)", "x.mT", unary<matrix_transpose>},
    {"outer(a, b)", "The same as outer.", binary<outer>},
    {"tensordot(a, b, axes: Integer | Sequence[Integers]=2)", "The same as tensordot.", call_tensordot},
    {"vecdot(a, b, *, axis=-1)", "The same as vecdot.",
     [](const Tensor& a, const Tensor& b, int axis) { return vecdot_along(a, b, axis); }},
};

}  // namespace

void add_linalg(Library& library) { library.add_namespace("linalg", dense_functions); }

}  // namespace tfc::script
