#include "stdlib/jagged/weighting.h"

#include "stdlib/support.h"

namespace tfc::lib {
namespace {

/// Each part is its top score, and its sums of weights and of weighted terms, where the top score has weight 1.
Tensors merge_parts(const Tensors& a, const Tensors& b) {
  const Tensor shrink = where(a[0] == b[0], 1, exp(-abs(a[0] - b[0])));
  const Tensor a_scale = where(a[0] < b[0], shrink, 1), b_scale = where(a[0] < b[0], 1, shrink);
  return {maximum(a[0], b[0]), a[1] * a_scale + b[1] * b_scale, a[2] * a_scale + b[2] * b_scale};
}

}  // namespace

const detail::Weighting* weighting_of(const Jagged& x) {
  const detail::Weighting* known = x.weighting.get();
  return known && known->values.is(x.values) && known->offsets.is(x.offsets) ? known : nullptr;
}

Jagged with_weighting(Jagged x, const Tensor& scores, const Tensor& terms) {
  if (x.values.is_traced())
    x.weighting = std::make_shared<detail::Weighting>(detail::Weighting{scores, terms, x.values, x.offsets});
  return x;
}

Tensor softmax_sum(const Segments& rows, const Tensor& products, const Tensor& scores, const Tensor& terms) {
  const auto part = [&](const Tensor& x) {
    return broadcast_to(stop_gradient(x).astype(products.dtype()), products.shape());
  };
  const Tensors whole = rows.fold({part(scores), ones_like(products), part(terms)}, {-infinity, 0, 0}, merge_parts);
  // An infinite top score makes every weight NaN, as it does in a softmax.
  const Tensor pooled = where(whole[1] == 0, 0, whole[2] / whole[1] + (whole[0] - whole[0]));
  // The plain sum is there for its gradient alone.
  return custom_grad(
      [](const Tensors& in) { return Tensors{in[1]}; },
      [](const Tensors&, const Tensors&, const Tensors& cotangents) { return Tensors{cotangents[0], none}; },
      Tensors{rows.sum(products), pooled})[0];
}

}  // namespace tfc::lib
