// Distinct values: sort, and keep the first of each run of equal keys.

#include "stdlib/sort/algorithms.h"
#include "stdlib/support.h"
#include "tfc/sort.h"

namespace tfc {
namespace {

using namespace lib;

/// Whether each of the sorted keys differs from the one before it.
Tensor starts_run(const Tensor& sorted, UniqueOptions options) {
  if (is_complex(sorted.dtype())) return starts_run(real(sorted), options) || starts_run(imag(sorted), options);
  const Tensor codes = KeyOrder(sorted.dtype()).code(stop_gradient(sorted));
  const Tensor differs = arange(sorted.size(0)) == 0 || codes != roll(codes, 1);
  return options.equal_nan ? differs : differs || isnan(sorted);
}

Tensor distinct_values(const Operand& x, UniqueOptions options) {
  return fused(Key("unique", options.equal_nan), x.where, {x}, [&](const Tensors& in) {
    const Tensor sorted = sort(flatten(in[0]));
    return take(sorted, nonzero(starts_run(sorted, options))[0]);
  });
}

/// The length of each run, from where each starts.
Tensor run_lengths(const Tensor& firsts, const Dim& total) { return diff(concat({firsts, full({1}, total, i64)})); }

}  // namespace

Tensor unique(const Operand& x) { return distinct_values(x, {}); }

Unique unique_all(const Operand& x) { return unique_with(x, {}); }

Unique unique_with(const Operand& x, UniqueOptions options) {
  const Tensors parts = fused_many(Key("unique_all", options.equal_nan), x.where, {x}, [&](const Tensors& in) {
    const Tensor flat = flatten(in[0]);
    const Tensor order = argsort(flat);
    const Tensor is_first = starts_run(take(flat, order), options);
    const Tensor firsts = nonzero(is_first)[0];
    const Tensor inverse = scatter(zeros_like(order), order, cumsum(is_first) - 1, {.unique = true});
    const Tensor counts = run_lengths(firsts, flat.size(0));
    const Tensor first_seen = take(order, firsts);
    return Tensors{take(flat, first_seen), first_seen, reshape(inverse, in[0].shape()), counts};
  });
  return with_leaves(Unique{}, parts);
}

Tensor unique_values(const Operand& x) { return distinct_values(x, {.equal_nan = false}); }

std::pair<Tensor, Tensor> unique_counts(const Operand& x) {
  const Tensors parts = fused_many(Key("unique_counts"), x.where, {x}, [](const Tensors& in) {
    const Tensor sorted = sort(flatten(in[0]));
    const Tensor firsts = nonzero(starts_run(sorted, {.equal_nan = false}))[0];
    return Tensors{take(sorted, firsts), run_lengths(firsts, sorted.size(0))};
  });
  return {parts[0], parts[1]};
}

std::pair<Tensor, Tensor> unique_inverse(const Operand& x) {
  const Tensors parts = fused_many(Key("unique_inverse"), x.where, {x}, [](const Tensors& in) {
    const Unique found = unique_with(in[0], {.equal_nan = false});
    return Tensors{found.values, found.inverse_indices};
  });
  return {parts[0], parts[1]};
}

}  // namespace tfc
