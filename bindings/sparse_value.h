#pragma once

#include <utility>

#include "frontend/script/binding/binding.h"
#include "tfc/sparse.h"

namespace tfc::script {

class SparseValue final : public Object {
 public:
  explicit SparseValue(sparse::Matrix matrix) : matrix(std::move(matrix)) {}

  std::string type_name() const override { return "sparse matrix"; }
  std::string repr() const override;
  bool truth() const override { fail("a sparse matrix is neither true nor false"); }
  std::optional<Value> attribute(std::string_view name) const override;
  std::vector<std::string> attribute_names() const override {
    return {"T", "columns", "dtype", "ndim", "offsets", "shape", "values"};
  }
  std::span<const Binding> methods() const override;
  std::optional<Value> operate(Operator op, const Value& a, const Value& b) const override;

  std::optional<Values> parts() const override;
  Value with_parts(Values parts) const override;
  void add_to_key(Key& key) const override { key.add(matrix.is_transposed); }

  const sparse::Matrix matrix;
};

/// Errors in what is done with it name the line that is running.
sparse::Matrix sparse_of(const Value& value);
inline Value sparse_value(sparse::Matrix matrix) { return make<SparseValue>(std::move(matrix)); }

TFC_BOUND_TYPE(sparse::Matrix, "SparseMatrix", "SparseMatrix", sparse_of(value));
template <>
inline Value as_value(sparse::Matrix result) {
  return sparse_value(std::move(result));
}

}  // namespace tfc::script
