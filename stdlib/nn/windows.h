#pragma once

// stdlib/nn has the functions that neural networks are made of: activations, normalizations, attention, convolutions,
// pooling and `einsum`. Like all of stdlib, it may use only the public DSL and the rest of stdlib.
//
// This header gives sliding windows as a stack of strided slices. The compiler makes one view of those, so no window is
// copied.

#include <vector>

#include "tfc/dsl.h"

namespace tfc::lib {

/// How a window moves along one axis. Tap t of the window at place p reads `p * stride + t * dilation - padding`.
struct Sliding {
  int size;
  int stride = 1;
  int padding = 0;
  int dilation = 1;

  /// From the first tap to the last.
  int64_t reach() const { return int64_t{size - 1} * dilation; }
  /// The entries of the padded axis that one tap reads.
  Slice places_of(int tap) const;
};
/// One for each axis of an image.
using Slidings = std::vector<Sliding>;

/// `key` with all the numbers of `axes` added.
Key keyed(Key key, const Slidings& axes);
/// Fails on a size, stride or dilation below 1, and on a negative padding.
void require_valid(const char* function, const Slidings& axes);

/// From [..., lengths..., rest...] to [..., taps..., places..., rest...], where the rest has `later_axes`.
Tensor windows(const Tensor& x, const Slidings& axes, const Scalar& fill = 0, int later_axes = 0);

}  // namespace tfc::lib
