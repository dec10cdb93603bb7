// Matrix products with jagged operands, and `embedding_bag`.

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"

namespace tfc {

using namespace lib;

Jagged matmul(const Jagged& x, const Operand& matrix) {
  return x.with_values(fused(Key("jagged matmul"), matrix.where, {x.values, x.offsets, matrix}, [](const Tensors& in) {
    const Tensor& values = in[0];
    const Tensor& right = in[2];
    require(values.rank() >= 2 && (right.rank() <= 2 || (right.rank() == 3 && values.rank() == 2)),
            "matmul needs jagged values [*, k] and [k], [k, n] or [rows, k, n], but got {} and {}", describe(values),
            describe(right));
    if (right.rank() <= 2) return matmul(values, right);

    const Segments rows = segments_of(values, in[1]);
    check(right.size(0) == rows.rows(), "matmul got {} matrices for {} rows", {right.size(0), rows.rows()});
    check(right.size(1) == values.size(1), "matmul needs equal inner sizes, but got {} and {}",
          {values.size(1), right.size(1)});
    const DType dtype = result_type({values, right});
    const DType wide = accumulator_of(dtype);
    return sum(expand_dims(values.astype(wide), 2) * rows.spread(right.astype(wide)), {.axis = 1}).astype(dtype);
  }));
}

Tensor jagged_jagged_bmm(const Jagged& a, const Jagged& b) {
  return fused(Key("jagged_jagged_bmm"), a.site, {a.values, aligned_values(b, a), a.offsets}, [](const Tensors& in) {
    require(in[0].rank() == 2, "jagged_jagged_bmm needs values [*, m] and [*, n], but got {} and {}", describe(in[0]),
            describe(in[1]));
    const DType dtype = result_type({in[0], in[1]});
    const DType wide = accumulator_of(dtype);
    const Tensor products = expand_dims(in[0].astype(wide), 2) * expand_dims(in[1].astype(wide), 1);
    return segments_of(in[0], in[2]).sum(products).astype(dtype);
  });
}

Tensor embedding_bag(const Operand& table, const Tensor& indices, const Tensor& offsets,
                     const EmbeddingBagOptions& options) {
  const Tensors arguments{table, indices, offsets, options.weights};
  return fused(Key("embedding_bag", options.mode), table.where, arguments, [&](const Tensors& in) {
    require(options.mode == "sum" || options.mode == "mean",
            R"(embedding_bag needs the mode "sum" or "mean", but got "{}")", options.mode);
    require(in[1].rank() == 1 && is_integer(in[1].dtype()), "embedding_bag needs a vector of indices, but got {}",
            describe(in[1]));
    const Segments rows = segments_of(in[1], in[2]);
    Tensor vectors = widened(masked_gather(in[0], in[1], rows.inside()));
    if (in[3].defined()) {
      require(in[3].rank() == 1, "embedding_bag needs a vector of weights, but got {}", describe(in[3]));
      vectors *= leading(in[3], vectors.rank());
    }
    Tensor bags = rows.sum(vectors);
    if (options.mode == "mean") bags /= leading(maximum(rows.lengths(), 1), bags.rank());
    return bags.astype(float_type({in[0]}));
  });
}

}  // namespace tfc
