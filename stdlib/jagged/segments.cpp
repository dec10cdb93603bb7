// These have gradients of their own. Autodiff would turn each gather into a scatter with atomics, where a sum over each
// row will do.

#include "stdlib/jagged/segments.h"

#include "stdlib/support.h"

namespace tfc::lib {

Segments Segments::checked(const Tensor& offsets, const Dim& total) {
  require(offsets.rank() == 1 && (offsets.dtype() == i32 || offsets.dtype() == i64),
          "offsets must be a vector of i32 or i64, but got {}", describe(offsets));
  check(offsets.size(0) > 0, "offsets are empty, but need an entry more than there are rows");
  const Tensor wide = offsets.astype(i64);
  const Tensor position = arange(wide.size(0));
  const Tensor row = maximum(position - 1, 0);  // The one that ends here.
  const Dim count = as_size(total.defined() ? total : Dim(maximum(wide[-1], 0)));
  check(wide >= 0 || position > 0, "offsets start below 0: row 0 starts at {}", {wide});
  check(wide >= wide[row], "offsets fall: row {} ends at {}, before it starts", {row, wide});
  check(wide <= count, "offsets pass the end of the values: row {} ends at {}", {row, wide});
  return {clip(wide, 0, count), count};
}

Segments segments_of(const Tensor& values, const Tensor& offsets) {
  require(values.rank() > 0, "jagged values need an axis of entries, but got {}", describe(values));
  return Segments::checked(offsets, values.size(0));
}

Tensor Segments::row() const { return segment_ids(offsets_, total_); }

Tensor Segments::inside() const {
  const Tensor entry = arange(total_);
  return entry >= offsets_[0] && entry < offsets_[-1];
}

Tensor Segments::position_in_row() const {
  return arange(total_) - take(offsets_, maximum(row(), 0), {.mode = "drop"});
}

Tensor Segments::spread(const Tensor& per_row) const {
  // Entries outside all rows point past the end, and so get 0 with no check to pay for.
  const auto forward = [&](const Tensors& in) {
    const Tensor owner = row();
    return Tensors{take(in[0], where(owner < 0, rows(), owner), {.axis = 0, .mode = "drop"})};
  };
  const auto backward = [](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    const Tensor sums = Segments(in[1], cotangents[0].size(0)).sum(cotangents[0]);
    return Tensors{reshape(sums, in[0].shape()), none};
  };
  return custom_grad(forward, backward, Tensors{per_row, offsets_})[0];
}

Tensor Segments::fold(const Tensor& values, const Scalar& identity, Combiner combine) const {
  return reduce(values, identity, combine, {.axis = 0, .offsets = offsets_});
}

Tensor Segments::sum(const Tensor& values) const {
  const auto forward = [&](const Tensors& in) {
    return Tensors{fold(in[0].astype(accumulator_of(values.dtype())), 0, add).astype(values.dtype())};
  };
  const auto backward = [](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return Tensors{Segments(in[1], in[0].size(0)).spread(cotangents[0]), none};
  };
  return custom_grad(forward, backward, Tensors{values, offsets_})[0];
}

Tensor Segments::extreme(const Tensor& values, bool greatest) const {
  const auto forward = [&](const Tensors& in) {
    return Tensors{fold(in[0], bound_of(values.dtype(), !greatest), greatest ? maximum : minimum)};
  };
  const auto backward = [](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Segments rows(in[1], in[0].size(0));
    // Entries that tie for the extreme share its gradient equally.
    const Tensor is_extreme = in[0] == rows.spread(out[0]);
    const Tensor ties = rows.sum(is_extreme.astype(accumulator_of(in[0].dtype())));
    return Tensors{where(is_extreme, rows.spread(cotangents[0] / maximum(ties, 1)), 0).astype(in[0].dtype()), none};
  };
  return custom_grad(forward, backward, Tensors{values, offsets_})[0];
}

Tensor Segments::running_sum(const Tensor& values, bool reverse) const {
  const auto forward = [&](const Tensors& in) {
    // Each entry's sum begins at its row's start, or in reverse at its stop. An entry outside all rows stands alone.
    const int past = reverse ? 1 : 0;
    const Tensor edge = where(inside(), take(offsets_, row() + past, {.mode = "clamp"}), arange(total_) + past);
    const Tensor wide = in[0].astype(accumulator_of(values.dtype()));
    const Tensor sums = scan(wide, 0, add, {.axis = 0, .reverse = reverse, .begin = leading(edge, wide.rank())});
    return Tensors{sums.astype(values.dtype())};
  };
  const auto backward = [reverse](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return Tensors{Segments(in[1], in[0].size(0)).running_sum(cotangents[0], !reverse), none};
  };
  return custom_grad(forward, backward, Tensors{values, offsets_})[0];
}

}  // namespace tfc::lib
