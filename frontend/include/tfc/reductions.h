#pragma once

#include "tfc/function_ref.h"
#include "tfc/views.h"

namespace tfc {

struct ReduceOptions {
  Axes axis{};
  bool keepdims = false;
  /// The type to accumulate in and to return. By default bools and small integers give i64, or u64 if unsigned.
  std::optional<DType> dtype{};
};
Tensor sum(const Operand& x, const ReduceOptions& options = {});
Tensor prod(const Operand& x, const ReduceOptions& options = {});
Tensor mean(const Operand& x, const ReduceOptions& options = {});
Tensor min(const Operand& x, const ReduceOptions& options = {});
Tensor max(const Operand& x, const ReduceOptions& options = {});
/// Over several axes, the position is that in their row-major order.
Tensor argmin(const Operand& x, const ReduceOptions& options = {});
Tensor argmax(const Operand& x, const ReduceOptions& options = {});
Tensor any(const Operand& x, const ReduceOptions& options = {});
Tensor all(const Operand& x, const ReduceOptions& options = {});

struct VarianceOptions {
  Axes axis{};
  bool keepdims = false;
  double correction = 0;  ///< Subtracted from the count; 1 gives the sample variance.
};
Tensor var(const Operand& x, const VarianceOptions& options = {});
/// `std` in scripts.
Tensor stddev(const Operand& x, const VarianceOptions& options = {});

struct NormOptions {
  Axes axis{};
  bool keepdims = false;
  double ord = 2;  ///< Of the vector norm: positive, infinity, or 0 to count what is not zero.
};
Tensor norm(const Operand& x, const NormOptions& options = {});

struct CumulativeOptions {
  std::optional<int> axis{};  ///< Left out, it runs over the flattened tensor.
  std::optional<DType> dtype{};
  bool reverse = false;
  bool exclusive = false;  ///< Leaves each element out of its own result.
};
Tensor cumsum(const Operand& x, const CumulativeOptions& options = {});
Tensor cumprod(const Operand& x, const CumulativeOptions& options = {});

/// Combines an earlier part with a later one, on scalars. It must be associative.
using Combiner = FunctionRef<Tensor(const Tensor&, const Tensor&)>;
using TupleCombiner = FunctionRef<Tensors(const Tensors&, const Tensors&)>;

struct FoldOptions {
  int axis = -1;
  /// A range for each result, [begin, end), clamped to the axis. They broadcast with x's other axes, so
  /// `reduce(values[newaxis], 0, add, {.axis = 1, .begin = starts, .end = stops})` sums segments, at their cost alone.
  Tensor begin{};
  Tensor end{};
  /// A promise that the combiner's operands may swap, which is faster. Known for +, *, minimum and maximum.
  bool commutative = false;
  /// In place of begin and end, a vector that cuts the axis into the segments `offsets[r] : offsets[r + 1]`. The result
  /// keeps the axis, with an entry for each. It is a promise that they ascend, and the work is then spread evenly,
  /// however uneven the segments are.
  Tensor offsets{};
};
/// `identity` is the result for an empty range, and must change nothing that it is combined with.
Tensor reduce(const Operand& x, const Scalar& identity, Combiner combine, const FoldOptions& options = {});
Tensors reduce(const Tensors& x, const Tensors& identity, TupleCombiner combine, const FoldOptions& options = {},
               Location where = Location::current());

/// For each of `length` positions, the segment of the ascending `offsets` that it lies in: -1 before the first, and
/// their number after the last.
Tensor segment_ids(const Operand& offsets, const Dim& length);

struct ScanOptions {
  int axis = -1;
  bool reverse = false;
  /// For each result, where its range begins (with `reverse`, the end past it). Equal neighbours form a segment that
  /// starts over, so a range must begin at its own position or where its neighbour's does. Broadcasts to x.
  Tensor begin{};
};
/// Each result combines the elements up to and including its own.
Tensor scan(const Operand& x, const Scalar& identity, Combiner combine, const ScanOptions& options = {});
Tensors scan(const Tensors& x, const Tensors& identity, TupleCombiner combine, const ScanOptions& options = {},
             Location where = Location::current());

struct MatmulOptions {
  bool allow_tf32 = false;  ///< Lets a GPU's tensor cores keep only 10 bits of f32 operands.
  /// Of the result, and of the sums on the way: f32 from halves, or i32 from bytes, is not rounded in between.
  std::optional<DType> dtype{};
};
/// NumPy's: leading axes broadcast, and a vector is a row on the left and a column on the right.
Tensor matmul(const Operand& a, const Operand& b, MatmulOptions options = {});
/// Of the flattened operands.
Tensor outer(const Operand& a, const Operand& b);
/// Along the last axis, with the conjugate of `a`.
Tensor vecdot(const Operand& a, const Operand& b);

}  // namespace tfc
