#pragma once

// Convolution and pooling, with PyTorch's layouts: x is [batch, channels, places...]. The sizes of a weight's window
// join the signature.

#include "tfc/views.h"

namespace tfc {

/// One number for both axes of an image, or `{down, across}`.
struct Extent2 {
  Extent2(int both) : height(both), width(both) {}
  Extent2(int height, int width) : height(height), width(width) {}

  int height;
  int width;
};

/// One number for all axes of a volume, or one for each.
struct Extent3 {
  Extent3(int all) : depth(all), height(all), width(all) {}
  Extent3(int depth, int height, int width) : depth(depth), height(height), width(width) {}

  int depth;
  int height;
  int width;
};

struct Conv1dOptions {
  int stride = 1;
  int padding = 0;
  int dilation = 1;
  int groups = 1;
};
/// x is [batch, channels, length], `weight` [outputs, channels / groups, size], and `bias` [outputs].
Tensor conv1d(const Operand& x, const Tensor& weight, const Tensor& bias = {}, const Conv1dOptions& options = {});

struct Conv2dOptions {
  Extent2 stride = 1;
  Extent2 padding = 0;
  Extent2 dilation = 1;
  int groups = 1;
};
/// x is [batch, channels, height, width], `weight` [outputs, channels / groups, height, width], and `bias` [outputs].
Tensor conv2d(const Operand& x, const Tensor& weight, const Tensor& bias = {}, const Conv2dOptions& options = {});

struct Conv3dOptions {
  Extent3 stride = 1;
  Extent3 padding = 0;
  Extent3 dilation = 1;
  int groups = 1;
};
/// As conv2d, with a depth before each height.
Tensor conv3d(const Operand& x, const Tensor& weight, const Tensor& bias = {}, const Conv3dOptions& options = {});

struct ConvTranspose2dOptions {
  Extent2 stride = 1;
  Extent2 padding = 0;         ///< Taken off both ends of the result.
  Extent2 output_padding = 0;  ///< Added at its far end. It is less than the stride or the dilation.
  int groups = 1;
  Extent2 dilation = 1;
};
/// The gradient of conv2d for its images, as a layer. `weight` is [channels, outputs / groups, height, width].
Tensor conv_transpose2d(const Operand& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dOptions& options = {});

struct Pool2dOptions {
  std::optional<Extent2> stride{};  ///< The window's size, if left out.
  Extent2 padding = 0;              ///< It counts as the lowest value for a maximum, and as 0 for an average.
};
/// Over the last two axes.
Tensor max_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options = {});
Tensor avg_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options = {});

}  // namespace tfc
