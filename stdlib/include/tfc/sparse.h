#pragma once

// Sparse matrices, as compressed rows. Row r has the entries `offsets[r]:offsets[r + 1]` of `values` and `columns`, so
// a product with a dense operand is a jagged sum. It is differentiable in the values and in that operand.

#include <optional>
#include <string>

#include "tfc/tensor.h"

namespace tfc::sparse {

/// Make one with `csr`, `from_entries` or `load`, which check it. It passes through `jit` and control flow as a nest.
struct Matrix {
  Tensor values;
  Tensor columns;
  Tensor offsets;
  /// An empty tensor of shape [columns, 0]. It carries the number of columns as a size, also through `jit` and loops.
  Tensor width;
  /// Then the matrix is the transpose of the one that the fields above describe.
  bool is_transposed = false;
  Location site{};  ///< Where it was made, which errors in its use name.

  DType dtype() const { return values.dtype(); }
  Shape shape() const;
  /// It shares the entries. A product with it adds up by scattering, so for many of those `T().to_csr()` is faster.
  Matrix T() const;
  /// The same matrix, with `is_transposed` false.
  Matrix to_csr() const;
  /// The same pattern, with a value for each of `values`.
  Matrix with_values(const Operand& others) const;
  Tensor diagonal() const;
  Tensor to_dense() const;

  template <class F>
  void fields(F&& f) {
    f(values);
    f(columns);
    f(offsets);
    f(width);
    f(is_transposed);
  }
};

/// Columns and offsets are i32 or i64. A row's columns may have any order, and those that repeat add up.
Matrix csr(const Operand& values, const Tensor& columns, const Tensor& offsets, const Shape& shape);
/// Sorts the entries, and adds up those at one place. Their number is read from the device.
Matrix from_entries(const Operand& rows, const Tensor& columns, const Tensor& values, const Shape& shape);
/// From a Matrix Market file of coordinates.
Matrix load(const std::string& path, std::optional<DType> dtype = {}, Location where = Location::current());

/// The dense operand is a vector, a matrix or a batch of matrices, as in NumPy's `matmul`.
Tensor matmul(const Matrix& a, const Operand& x);
Tensor matmul(const Operand& x, const Matrix& a);
Matrix add(const Matrix& a, const Matrix& b, Location where = Location::current());

/// "sparse f32[3, 4]", for messages.
std::string describe(const Matrix& a);

}  // namespace tfc::sparse
