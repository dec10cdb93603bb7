#pragma once

// A convolution over any number of axes, and both its gradients. Each is a matrix product over a view of windows, and
// the gradients of each are the other two. So no derivative of any order stores a window or needs atomics.
//
//   images   [batch, channels, lengths...]
//   filters  [outputs, channels / groups, taps...]
//   results  [batch, outputs, places...]

#include "stdlib/nn/windows.h"

namespace tfc::lib {

/// Its functions trust that shapes agree, and that all operands have one dtype.
struct Convolver {
  Slidings axes;
  int groups;

  Tensor convolve(const Tensor& images, const Tensor& filters) const;
  /// The transposed convolution: the gradient for images of these lengths, from that for the results.
  Tensor convolve_transposed(const Tensor& results, const Tensor& filters, const Shape& lengths) const;
  /// The gradient for the filters.
  Tensor correlate(const Tensor& images, const Tensor& results) const;
};

}  // namespace tfc::lib
