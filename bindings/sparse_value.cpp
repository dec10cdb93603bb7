#include "bindings/sparse_value.h"

#include <fmt/core.h>

#include "frontend/script/values/operators.h"
#include "tfc/elementwise.h"

namespace tfc::script {
namespace {

const Binding sparse_methods[] = {
    {"astype(self, dtype)", "The same values in another dtype.",
     [](const sparse::Matrix& self, DType dtype) { return self.with_values(self.values.astype(dtype)); }},
    {"diagonal(self)", "The main diagonal, as a vector.", [](const sparse::Matrix& self) { return self.diagonal(); }},
    {"to_csr(self)", "The same matrix, stored by its own rows. A transpose is not, which makes its products slower.",
     [](const sparse::Matrix& self) { return self.to_csr(); }},
    {"to_dense(self)", "The matrix as a tensor.", [](const sparse::Matrix& self) { return self.to_dense(); }},
    {"with_values(self, values)", "The same pattern with other values.",
     [](const sparse::Matrix& self, const Tensor& values) { return self.to_csr().with_values(values); }},
};

/// `a op number`, which leaves the zeros as they are.
Value scaled_matrix(const Value& a, Operator op, const Value& number) {
  if (number.as<SparseValue>() || number.tensor().rank() > 0)
    fail("'{}' takes a sparse matrix and one number, but got {}; for a product of matrices, use '@'",
         info_of(op).spelling, summary(number));
  const sparse::Matrix matrix = sparse_of(a);
  return sparse_value(matrix.with_values(apply(op, Value(matrix.values), number).tensor()));
}

}  // namespace

sparse::Matrix sparse_of(const Value& value) {
  sparse::Matrix matrix = value.expect<SparseValue>("a sparse matrix").matrix;
  matrix.site = CallSite::current();
  return matrix;
}

std::string SparseValue::repr() const {
  const Shape stored = (matrix.is_transposed ? matrix.T() : matrix).shape();
  return fmt::format("sparse.csr({}, {}, {}, [{}, {}]){}", to_string(matrix.values), to_string(matrix.columns),
                     to_string(matrix.offsets), to_string(stored[0]), to_string(stored[1]),
                     matrix.is_transposed ? ".T" : "");
}

std::optional<Value> SparseValue::attribute(std::string_view name) const {
  if (name == "T") return sparse_value(matrix.T());
  if (name == "values") return Value(matrix.to_csr().values);
  if (name == "columns") return Value(matrix.to_csr().columns);
  if (name == "offsets") return Value(matrix.to_csr().offsets);
  if (name == "shape") return tuple_of({Value(matrix.shape()[0]), Value(matrix.shape()[1])});
  if (name == "dtype") return Value(matrix.dtype());
  if (name == "ndim") return Value(2);
  return {};
}

std::span<const Binding> SparseValue::methods() const { return sparse_methods; }

std::optional<Value> SparseValue::operate(Operator op, const Value& a, const Value& b) const {
  const bool is_left = a.as<SparseValue>() != nullptr, is_right = b.as<SparseValue>() != nullptr;
  if (op == Operator::matmul && !is_right) return Value(matmul(sparse_of(a), b.tensor()));
  if (op == Operator::matmul && !is_left) return Value(matmul(a.tensor(), sparse_of(b)));
  if (op == Operator::multiply) return is_left ? scaled_matrix(a, op, b) : scaled_matrix(b, op, a);
  if (op == Operator::divide && is_left) return scaled_matrix(a, op, b);
  if ((op == Operator::add || op == Operator::subtract) && is_left && is_right) {
    const sparse::Matrix other = sparse_of(b);
    return sparse_value(add(sparse_of(a), op == Operator::add ? other : other.with_values(-other.values)));
  }
  fail(
      "'{}' does not take {} and {}; a sparse matrix has '@' with a tensor, '*' and '/' with a number, and '+' and '-' "
      "with another",
      info_of(op).spelling, summary(a), summary(b));
}

std::optional<Values> SparseValue::parts() const { return values_of(leaves_of(matrix)); }

Value SparseValue::with_parts(Values parts) const {
  return sparse_value(with_leaves(matrix, list_of(std::move(parts)).tensors()));
}

}  // namespace tfc::script
