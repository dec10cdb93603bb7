// Products of sparse matrices with dense operands. The matrix was checked when it was made, so these only see to it
// that nothing is read or written out of bounds.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "stdlib/sparse/row_sums.h"
#include "stdlib/support.h"
#include "tfc/sizes.h"
#include "tfc/sparse.h"

namespace tfc::sparse {
namespace {

using namespace lib;

/// Sums over the first axis of x, whose other axes follow the matrix's rows in the result.
Tensor along_first_axis(const Matrix& a, const Tensor& x) {
  const DType dtype = result_type({a.values, x});
  const DType wide = dtype == bool_ ? i64 : accumulator_of(dtype);
  const Tensor factors = leading(a.values.astype(wide), x.rank());
  if (!a.is_transposed) {
    const Tensor terms = factors * take(x, a.columns, {.mode = "drop"}).astype(wide);
    return sums_of_segments(terms, a.offsets).astype(dtype);
  }
  const Tensor terms = factors * take(x, segment_ids(a.offsets, a.values.size(0)), {.mode = "drop"}).astype(wide);
  const Tensor totals = zeros(followed_by({a.width.size(0)}, x, 1), wide);
  return scatter(totals, a.columns, terms, {.op = "add", .mode = "drop"}).astype(dtype);
}

Tensor product_with(const Matrix& matrix, const Operand& dense, bool is_on_left) {
  const auto body = [is_on_left](const std::pair<Matrix, Tensor>& operands) {
    const Matrix& a = operands.first;
    const Tensor& x = operands.second;
    const auto complaint = [&] {
      const std::string own = describe(a);
      const std::string other = tfc::describe(x);
      return fmt::format("matmul cannot multiply {} by {}", is_on_left ? own : other, is_on_left ? other : own);
    };
    if (x.rank() == 0) throw Error(complaint());
    const int axis = std::max(x.rank() - (is_on_left ? 2 : 1), 0);
    const Matrix oriented = is_on_left ? a : a.T();
    check_equal_sizes(oriented.shape()[1], x.size(axis), complaint);
    return moveaxis(along_first_axis(oriented, moveaxis(x, axis, 0)), 0, axis);
  };
  return fused_on(Key("sparse matmul", is_on_left), dense.where, std::pair<Matrix, Tensor>(matrix, dense), body)[0];
}

}  // namespace

Tensor matmul(const Matrix& a, const Operand& x) { return product_with(a, x, true); }
Tensor matmul(const Operand& x, const Matrix& a) { return product_with(a, x, false); }

}  // namespace tfc::sparse
