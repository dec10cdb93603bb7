#pragma once

// What all of linalg knows about a batch of matrices: its dtype, shape and size class, and how to report a bad one.

#include <string>

#include "tfc/dsl.h"

namespace tfc::lib::dense {

/// The dtype of the results for these operands.
DType result_dtype(const Tensors& operands);
/// The same for results that are always real.
DType real_result_dtype(const Tensors& operands);

/// The argument of a public function, in the dtype that the work is done in. It fails if that has too few axes.
Tensor as_matrices(const char* function, const Tensor& a);
Tensor as_square_matrices(const char* function, const Tensor& a);

/// The operands of `a @ x == b` in one dtype, with a vector `b` as a column. Their batches stay as they are.
struct System {
  System(const char* function, const Tensor& matrices, const Tensor& right_side);
  /// `x` in the form and dtype that `b` was given in.
  Tensor as_given(const Tensor& x) const;

  Tensor a;
  Tensor b;
  DType dtype;
  bool is_vector;
};

Shape batch_of(const Tensor& matrices);
/// The shape that the batches of both broadcast to.
Shape common_batch(const Tensor& a, const Tensor& b);
Tensor with_batch(const Tensor& matrices, const Shape& batch);
/// The batch as one axis, and back. `flat` may have any axes after its first.
Tensor flatten_batch(const Tensor& matrices);
Tensor unflatten_batch(const Tensor& flat, const Shape& batch);

/// Whether a size is at most `limit`. The answer becomes part of the trace's signature. For a size that depends on
/// data it is false.
bool is_at_most(const Tensor& x, int axis, int64_t limit);
/// Whether each matrix is for one thread. Inside a thread, it fails if they are too large for that.
bool fits_registers(const Tensor& matrices);

enum class Aspect : int8_t { wide = -1, square, tall };
/// This too becomes part of the signature.
Aspect aspect_of(const Tensor& matrices);

/// Where `is_good` does not hold, fails with a message like "`complaint`, but matrix [3] of the batch `fault`".
void check_each(const Tensor& is_good, const std::string& complaint, const std::string& fault);
/// `result`, which has the batch's axes and perhaps more, with NaN for each matrix that is not good.
Tensor nan_unless(const Tensor& is_good, const Tensor& result);

Tensor adjoint(const Tensor& matrices);
Tensor hermitian_part(const Tensor& matrices);
Tensor diagonal_of(const Tensor& matrices);
Tensor identity_like(const Tensor& matrices);
/// True on the diagonal of a square matrix with this side.
Tensor on_diagonal(const Dim& side);
/// Vectors as one row or one column, to scale a matrix's columns or rows by.
inline Tensor as_row(const Tensor& vectors) { return expand_dims(vectors, -2); }
inline Tensor as_column(const Tensor& vectors) { return expand_dims(vectors, -1); }
Tensor rows_of(const Tensor& matrices, const Tensor& first, const Tensor& end);
Tensor columns_of(const Tensor& matrices, const Tensor& first, const Tensor& end);

}  // namespace tfc::lib::dense
