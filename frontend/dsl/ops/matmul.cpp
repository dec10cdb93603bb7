// Products.

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

Tensor multiply_matrices(const Tensor& a, const Tensor& b, bool allow_tf32, FunctionRef<std::string()> operands);

/// Four real products, or two if one side is real. Three would do, but lose the digits of a small imaginary part.
Tensor multiply_complex(const Tensor& a, const Tensor& b, bool allow_tf32, FunctionRef<std::string()> operands) {
  const auto times = [&](const Tensor& x, const Tensor& y) { return multiply_matrices(x, y, allow_tf32, operands); };
  if (!is_complex(a.dtype())) return make_complex(times(a, real(b)), times(a, imag(b)));
  if (!is_complex(b.dtype())) return make_complex(times(real(a), b), times(imag(a), b));
  const Tensor real_part = times(real(a), real(b)) - times(imag(a), imag(b));
  return make_complex(real_part, times(real(a), imag(b)) + times(imag(a), real(b)));
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b, bool allow_tf32, FunctionRef<std::string()> operands) {
  if (is_complex(a.dtype()) || is_complex(b.dtype())) return multiply_complex(a, b, allow_tf32, operands);
  const Sizes left = sizes_of(a), right = sizes_of(b);
  if (right.size() == 2 && left.size() > 2) {
    // One tall product, whose gradient for b needs no sum over a batch.
    const Sizes rows = ir::head(left, left.size() - 1);
    const Tensor tall = multiply_matrices(reshape_view(a, {ir::product(rows), left.back()}), b, allow_tf32, operands);
    return reshape_view(tall, ir::joined(rows, {right.back()}));
  }
  const Sizes batch =
      broadcast_sizes("matmul", {ir::head(left, left.size() - 2), ir::head(right, right.size() - 2)}, operands);
  const auto batched = [&](const Tensor& x, const Sizes& own) {
    return value_of(broadcast_view("matmul", x, ir::joined(batch, ir::tail(own, own.size() - 2))));
  };
  return wrap(builder().contract(batched(a, left), batched(b, right), allow_tf32));
}

}  // namespace

Tensor matmul(const Operand& a, const Operand& b, MatmulOptions options) {
  return fused({"matmul", options.allow_tf32, options.dtype}, a.where, {a, b}, [&](const Tensors& in) {
    const auto operands = [&] { return describe(in); };
    if (in[0].rank() == 0 || in[1].rank() == 0)
      fail("matmul needs at least one axis on each side, but got {}", operands());
    const DType common = promoted("matmul", in).dtype, dtype = options.dtype.value_or(common);
    if (promote(common, dtype) != dtype)
      fail("matmul needs a dtype that holds its operands, but got {} for {}", name_of(dtype), operands());
    const DType computed = dtype == bool_ ? i64 : dtype;
    // tf32 holds every half exactly, so tensor cores round nothing.
    const bool allow_tf32 = options.allow_tf32 || (is_half(common) && dtype == f32);
    const Tensor left = in[0].rank() == 1 ? expand_dims(in[0], 0) : in[0];
    const Tensor right = in[1].rank() == 1 ? expand_dims(in[1], 1) : in[1];
    require(sizes_of(left).back(), Relation::equal, sizes_of(right)[right.rank() - 2],
            [&] { return "matmul needs equal inner sizes, but got " + operands(); });
    const auto widened = [&](const Tensor& x) {
      return x.astype(is_complex(x.dtype()) || !is_complex(common) ? computed : real_of(computed));
    };
    Tensor product = multiply_matrices(widened(left), widened(right), allow_tf32, operands);
    if (in[0].rank() == 1) product = squeeze(product, {-2});
    return (in[1].rank() == 1 ? squeeze(product, {-1}) : product).astype(dtype);
  });
}

Tensor outer(const Operand& a, const Operand& b) {
  return fused("outer", a.where, {a, b}, [](const Tensors& in) {
    const DType dtype = result_type(in);
    return expand_dims(flatten(in[0].astype(dtype)), 1) * flatten(in[1].astype(dtype));
  });
}

Tensor vecdot(const Operand& a, const Operand& b) {
  return fused("vecdot", a.where, {a, b}, [](const Tensors& in) {
    const auto message = [&] { return "vecdot needs last axes of equal size, but got " + describe(in); };
    if (in[0].rank() == 0 || in[1].rank() == 0) throw Error(message());
    require(sizes_of(in[0]).back(), Relation::equal, sizes_of(in[1]).back(), message);
    const DType dtype = promoted("vecdot", in).dtype, wide = accumulator_of(dtype);
    return sum(conj(in[0].astype(wide)) * in[1].astype(wide), {.axis = -1, .dtype = wide}).astype(dtype);
  });
}

}  // namespace tfc
