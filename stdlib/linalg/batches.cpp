#include "stdlib/linalg/batches.h"

#include <algorithm>
#include <limits>

#include "stdlib/support.h"
#include "tfc/arranging.h"
#include "tfc/matrices.h"
#include "tfc/sizes.h"

namespace tfc::lib::dense {
namespace {

/// The code for one thread grows with the cube of the side. Past the first limit a group is faster, but inside a thread
/// there is no other way.
constexpr int64_t longest_in_registers = 8;
constexpr int64_t longest_inside_thread = 16;

}  // namespace

DType result_dtype(const Tensors& operands) {
  const DType dtype = result_type(operands);
  return is_complex(dtype) ? dtype : float_type(operands);
}

DType real_result_dtype(const Tensors& operands) { return real_of(result_dtype(operands)); }

Tensor as_matrices(const char* function, const Tensor& a) {
  require(a.rank() >= 2, "{} needs matrices, but got {}", function, describe(a));
  return a.astype(accumulator_of(result_dtype({a})));
}

Tensor as_square_matrices(const char* function, const Tensor& a) {
  const Tensor matrices = as_matrices(function, a);
  check_equal_sizes(a.size(-2), a.size(-1),
                    [&] { return fmt::format("{} needs square matrices, but got {}", function, describe(a)); });
  return matrices;
}

System::System(const char* function, const Tensor& matrices, const Tensor& right_side)
    : dtype(result_dtype({matrices, right_side})), is_vector(right_side.rank() == 1) {
  const auto mismatch = [&] {
    return fmt::format("{} needs matrices, and a vector or matrices with as many rows, but got {} and {}", function,
                       describe(matrices), describe(right_side));
  };
  if (matrices.rank() < 2 || right_side.rank() < 1) throw Error(mismatch());
  a = matrices.astype(accumulator_of(dtype));
  b = (is_vector ? as_column(right_side) : right_side).astype(a.dtype());
  check_equal_sizes(a.size(-2), b.size(-2), mismatch);
}

Tensor System::as_given(const Tensor& x) const { return (is_vector ? squeeze(x, {-1}) : x).astype(dtype); }

Shape batch_of(const Tensor& matrices) {
  Shape shape = matrices.shape();
  shape.resize(shape.size() - 2);
  return shape;
}

Shape common_batch(const Tensor& a, const Tensor& b) {
  return broadcast_arrays({zeros(batch_of(a)), zeros(batch_of(b))})[0].shape();
}

Tensor with_batch(const Tensor& matrices, const Shape& batch) {
  return broadcast_to(matrices, followed_by(batch, matrices, matrices.rank() - 2));
}

Tensor flatten_batch(const Tensor& matrices) {
  return reshape(matrices, {product(batch_of(matrices)), matrices.size(-2), matrices.size(-1)});
}

Tensor unflatten_batch(const Tensor& flat, const Shape& batch) { return reshape(flat, followed_by(batch, flat, 1)); }

bool is_at_most(const Tensor& x, int axis, int64_t limit) {
  if (!example_size(x, axis)) return false;
  // The clamped size has only two values, so all sizes on one side of the limit share a trace.
  return static_value(minimum(maximum(x.size(axis), limit), limit + 1)) == limit;
}

bool fits_registers(const Tensor& matrices) {
  const int64_t longest = is_in_thread() ? longest_inside_thread : longest_in_registers;
  const bool fits = is_at_most(matrices, -2, longest) && is_at_most(matrices, -1, longest);
  require(fits || !is_in_thread(), "inside a thread, linalg takes matrices of at most {0} by {0}, but got {1}", longest,
          describe(matrices));
  return fits;
}

Aspect aspect_of(const Tensor& matrices) {
  const Tensor excess = matrices.size(-2) - matrices.size(-1);
  return static_cast<Aspect>(static_value(minimum(maximum(excess, -1), 1)));
}

void check_each(const Tensor& is_good, const std::string& complaint, const std::string& fault) {
  const auto message = [&](const char* subject) { return fmt::format("{}, but {} {}", complaint, subject, fault); };
  switch (is_good.rank()) {
    case 0: return check(is_good, message("the matrix"));
    case 1: return check(is_good, message("matrix [{}] of the batch"), indices(is_good.shape()));
    case 2: return check(is_good, message("matrix [{}, {}] of the batch"), indices(is_good.shape()));
    default: return check(flatten(is_good), message("matrix [{}] of the flattened batch"), {arange(is_good.numel())});
  }
}

Tensor nan_unless(const Tensor& is_good, const Tensor& result) {
  return where(leading(is_good, result.rank()), result, std::numeric_limits<double>::quiet_NaN());
}

Tensor adjoint(const Tensor& matrices) { return conj(matrix_transpose(matrices)); }

Tensor hermitian_part(const Tensor& matrices) { return 0.5 * (matrices + adjoint(matrices)); }

Tensor diagonal_of(const Tensor& matrices) { return diagonal(matrices, {.axis1 = -2, .axis2 = -1}); }

Tensor identity_like(const Tensor& matrices) {
  return broadcast_to(on_diagonal(matrices.size(-1)).astype(matrices.dtype()), matrices.shape());
}

Tensor on_diagonal(const Dim& side) { return as_column(arange(side)) == arange(side); }

Tensor rows_of(const Tensor& matrices, const Tensor& first, const Tensor& end) {
  return matrices[{ellipsis, slice(first, end), slice()}];
}

Tensor columns_of(const Tensor& matrices, const Tensor& first, const Tensor& end) {
  return matrices[{ellipsis, slice(first, end)}];
}

}  // namespace tfc::lib::dense
