#pragma once

// A softmax along the rows, times anything, summed along the rows, needs only one pass over the entries. So inside a
// trace, a softmax's result remembers its scores through `expand_dims` and one product. If a sum then finds them, the
// softmax itself is left unused, and is never computed.

#include "stdlib/jagged/segments.h"
#include "tfc/jagged.h"

namespace tfc {

struct detail::Weighting {
  Tensor scores;
  Tensor terms;            ///< What the softmax has been multiplied by, if anything.
  Tensor values, offsets;  ///< Those that this describes. A user may put others in their place.
};

namespace lib {

/// Null unless x is a softmax, or a product with one.
const detail::Weighting* weighting_of(const Jagged& x);
Jagged with_weighting(Jagged x, const Tensor& scores, const Tensor& terms = {});

/// `rows.sum(products)`, where the products are those of the terms and the softmax of the scores.
Tensor softmax_sum(const Segments& rows, const Tensor& products, const Tensor& scores, const Tensor& terms);

}  // namespace lib
}  // namespace tfc
