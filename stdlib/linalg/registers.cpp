#include "stdlib/linalg/registers.h"

#include <utility>

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/scalars.h"

namespace tfc::lib::dense {

SmallMatrix::SmallMatrix(const Tensor& matrix)
    : rows_(static_cast<int>(static_size(matrix, 0))),
      columns_(static_cast<int>(static_size(matrix, 1))),
      dtype_(matrix.dtype()) {
  for (int i = 0; i < rows_; ++i)
    for (int j = 0; j < columns_; ++j) entries_.push_back(matrix[{i, j}]);
}

SmallMatrix SmallMatrix::identity(int rows, int columns, DType dtype) {
  SmallMatrix matrix;
  matrix.rows_ = rows;
  matrix.columns_ = columns;
  matrix.dtype_ = dtype;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) matrix.entries_.push_back(full({}, i == j ? 1 : 0, dtype));
  return matrix;
}

Tensor SmallMatrix::tensor() const { return reshape(vector_of(entries_, dtype_), {rows_, columns_}); }

Tensor SmallMatrix::largest_magnitude() const {
  Tensor largest = zeros({}, real_of(dtype_));
  for (const Tensor& entry : entries_) largest = maximum(largest, rough_magnitude(entry));
  return largest;
}

void SmallMatrix::scale(const Tensor& factor) {
  for (Tensor& entry : entries_) entry = entry * factor;
}

void SmallMatrix::swap_rows_if(const Tensor& condition, int first, int second) {
  for (int j = 0; j < columns_; ++j) swap_if(condition, (*this)(first, j), (*this)(second, j));
}

void SmallMatrix::swap_columns_if(const Tensor& condition, int first, int second) {
  for (int i = 0; i < rows_; ++i) swap_if(condition, (*this)(i, first), (*this)(i, second));
}

void swap_if(const Tensor& condition, Tensor& a, Tensor& b) {
  const Tensor old_a = std::exchange(a, where(condition, b, a));
  b = where(condition, old_a, b);
}

Tensor vector_of(const Tensors& scalars, DType dtype) {
  Tensors typed;
  for (const Tensor& scalar : scalars) typed.push_back(scalar.astype(dtype));
  return typed.empty() ? zeros({0}, dtype) : stack(typed);
}

Tensors for_each_matrix(const Tensors& matrices, FunctionRef<Tensors(std::vector<SmallMatrix>&)> body) {
  // The sides must be fixed before the thread's code begins.
  Tensors fixed;
  for (const Tensor& x : matrices) {
    Shape shape = batch_of(x);
    shape.insert(shape.end(), {static_size(x, -2), static_size(x, -1)});
    fixed.push_back(reshape(x, shape));
  }
  const auto at = [&](const Tensors& place) {
    const Indices index(std::vector<Index>(place.begin(), place.end()));
    std::vector<SmallMatrix> own;
    for (const Tensor& x : std::as_const(fixed)) own.emplace_back(place.empty() ? x : x[index]);
    return body(own);
  };
  const Shape batch = batch_of(fixed[0]);
  return batch.empty() && is_in_thread() ? at({}) : tabulate_many(batch, at);
}

}  // namespace tfc::lib::dense
