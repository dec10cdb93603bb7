// The diagonals of matrices.

#include "stdlib/arrays/axes.h"
#include "stdlib/support.h"
#include "tfc/matrices.h"

namespace tfc {
namespace {

using namespace lib;

Tensor diagonal_entries(const char* function, const Tensor& x, const DiagonalOptions& options) {
  require(x.rank() >= 2, "{} needs at least two axes, but got {}", function, describe(x));
  const std::vector<int> plane = checked_axes(function, x, {options.axis1, options.axis2});
  const Dim rows = x.size(plane[0]);
  const Dim columns = x.size(plane[1]);
  const Tensor first_row = maximum(-Tensor(options.offset), 0);
  const Tensor first_column = maximum(options.offset, 0);
  const Tensor steps = arange(minimum(rows - first_row, columns - first_column));
  const Tensor positions = (first_row + steps) * columns + first_column + steps;
  return take(joined_at_end(x, plane), positions, {.axis = -1, .mode = "drop"});
}

Tensor diagonal_matrix(const Tensor& entries, int64_t k) {
  const Tensor padded = pad(entries, {{0, abs(Tensor(k))}}, {.value = false});
  const Tensor on_diagonal = eye(padded.size(0), {.k = k, .dtype = bool_});
  // Above the main diagonal, entry i lies in row i. Below it, in column i.
  return where(on_diagonal, expand_dims(padded, k >= 0 ? 1 : 0), false);
}

}  // namespace

Tensor identity(const Operand& n, DType dtype) { return eye(n, {.dtype = dtype}); }

Tensor diagonal(const Operand& x, const DiagonalOptions& options) {
  const Key key("diagonal", options.offset, options.axis1, options.axis2);
  return fused(key, x.where, {x}, [&](const Tensors& in) { return diagonal_entries("diagonal", in[0], options); });
}

Tensor diag(const Operand& x, int64_t k) {
  return fused(Key("diag", k), x.where, {x}, [&](const Tensors& in) {
    if (in[0].rank() == 1) return diagonal_matrix(in[0], k);
    require(in[0].rank() == 2, "diag needs a vector or a matrix, but got {}", describe(in[0]));
    return diagonal_entries("diag", in[0], {.offset = k});
  });
}

Tensor trace(const Operand& x, const TraceOptions& options) {
  const Key key("trace", options.offset, options.axis1, options.axis2, options.dtype);
  return fused(key, x.where, {x}, [&](const Tensors& in) {
    const Tensor entries = diagonal_entries("trace", in[0], {options.offset, options.axis1, options.axis2});
    return sum(entries, {.axis = -1, .dtype = options.dtype});
  });
}

}  // namespace tfc
