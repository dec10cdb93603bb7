#pragma once

// Diagonals, and NumPy's products other than `matmul`.

#include <cstdint>
#include <optional>
#include <vector>

#include "tfc/views.h"

namespace tfc {

/// `eye(n)`
Tensor identity(const Operand& n, DType dtype = default_float());

struct DiagonalOptions {
  int64_t offset = 0;  ///< Positive is above the main diagonal.
  int axis1 = 0;
  int axis2 = 1;
};
/// The entries `[i, i + offset]` of two axes, as a last axis after the others.
Tensor diagonal(const Operand& x, const DiagonalOptions& options = {});
/// Diagonal `k` of a matrix, or the square matrix that has a vector there and zeros elsewhere.
Tensor diag(const Operand& x, int64_t k = 0);

struct TraceOptions {
  int64_t offset = 0;
  int axis1 = 0;
  int axis2 = 1;
  std::optional<DType> dtype{};  ///< As for `sum`.
};
/// The sum of `diagonal`.
Tensor trace(const Operand& x, const TraceOptions& options = {});

/// Sums products over the last `count` axes of `a` and the first of `b`. The result has a's other axes, then b's.
Tensor tensordot(const Operand& a, const Operand& b, int count = 2);
/// The same over pairs of axes.
Tensor tensordot(const Operand& a, const Operand& b, const std::vector<int>& axes_of_a,
                 const std::vector<int>& axes_of_b);
/// Sums products over a's last axis and b's last but one, or its only one. A scalar multiplies.
Tensor dot(const Operand& a, const Operand& b);
/// `vecdot` along any axis.
Tensor vecdot_along(const Operand& a, const Operand& b, int axis);
/// The cross product of vectors of three entries. The other axes broadcast.
Tensor cross(const Operand& a, const Operand& b, AxisOption options = {-1});

}  // namespace tfc
