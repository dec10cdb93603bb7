// The convolution layers: their checks, dtypes and biases.

#include "tfc/convolution.h"

#include "stdlib/nn/convolver.h"
#include "stdlib/support.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

std::string mismatch(const char* name, const char* need, const Tensor& images, const Tensor& filters, int groups) {
  return fmt::format("{} needs {}, but got images {}, a weight {} and groups={}", name, need, describe(images),
                     describe(filters), groups);
}

/// Checks what all convolutions ask of their operands, and takes the window's size from the filters.
Convolver convolver_for(const char* name, const Tensor& images, const Tensor& filters, Slidings axes, int groups) {
  const int rank = static_cast<int>(axes.size()) + 2;
  require(images.rank() == rank && filters.rank() == rank && groups >= 1,
          "{} needs images and a weight of rank {} and at least one group, but got {}, {} and {}", name, rank,
          describe(images), describe(filters), groups);
  for (int axis = 2; axis < rank; ++axis) axes[axis - 2].size = static_cast<int>(static_size(filters, axis));
  require_valid(name, axes);
  check_equal_sizes(filters.size(0) % groups, 0,
                    [&] { return mismatch(name, "groups that divide weight.shape[0]", images, filters, groups); });
  return {std::move(axes), groups};
}

Tensor with_bias(const Tensor& y, const Tensor& bias) {
  return bias.defined() ? y + leading(reshape(bias, {y.size(1)}), y.rank() - 1) : y;
}

Tensor convolution(const char* name, const Operand& x, const Tensor& weight, const Tensor& bias, const Slidings& axes,
                   int groups) {
  return fused(keyed(Key(name, groups), axes), x.where, {x, weight, bias}, [&](const Tensors& in) {
    const Tensor& images = in[0];
    const Tensor& filters = in[1];
    const Convolver convolver = convolver_for(name, images, filters, axes, groups);
    check_equal_sizes(images.size(1), filters.size(1) * groups, [&] {
      return mismatch(name, "weight.shape[1] channels in each group", images, filters, groups);
    });
    for (size_t i = 0; i < axes.size(); ++i) {
      const Sliding& axis = convolver.axes[i];
      const Dim room = images.size(2 + static_cast<int>(i)) + 2 * int64_t{axis.padding};
      check_equal_sizes(minimum(room, axis.reach() + 1), axis.reach() + 1, [&] {
        return fmt::format("{}'s window spans {}, and does not fit in images {} with a padding of {}, for a weight {}",
                           name, axis.reach() + 1, describe(images), axis.padding, describe(filters));
      });
    }
    const DType dtype = result_type({images, filters});
    return with_bias(convolver.convolve(images.astype(dtype), filters.astype(dtype)), in[2]);
  });
}

}  // namespace

Tensor conv1d(const Operand& x, const Tensor& weight, const Tensor& bias, const Conv1dOptions& options) {
  const auto& [stride, padding, dilation, groups] = options;
  return convolution("conv1d", x, weight, bias, {{1, stride, padding, dilation}}, groups);
}

Tensor conv2d(const Operand& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  const auto& [stride, padding, dilation, groups] = options;
  const Slidings axes{{1, stride.height, padding.height, dilation.height},
                      {1, stride.width, padding.width, dilation.width}};
  return convolution("conv2d", x, weight, bias, axes, groups);
}

Tensor conv3d(const Operand& x, const Tensor& weight, const Tensor& bias, const Conv3dOptions& options) {
  const auto& [stride, padding, dilation, groups] = options;
  const Slidings axes{{1, stride.depth, padding.depth, dilation.depth},
                      {1, stride.height, padding.height, dilation.height},
                      {1, stride.width, padding.width, dilation.width}};
  return convolution("conv3d", x, weight, bias, axes, groups);
}

Tensor conv_transpose2d(const Operand& x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options) {
  const Slidings axes{{1, options.stride.height, options.padding.height, options.dilation.height},
                      {1, options.stride.width, options.padding.width, options.dilation.width}};
  const int extra[] = {options.output_padding.height, options.output_padding.width};
  const Key key = keyed(Key("conv_transpose2d", options.groups, extra[0], extra[1]), axes);
  return fused(key, x.where, {x, weight, bias}, [&](const Tensors& in) {
    const Tensor& images = in[0];
    const Tensor& filters = in[1];
    const Convolver convolver = convolver_for("conv_transpose2d", images, filters, axes, options.groups);
    check_equal_sizes(images.size(1), filters.size(0), [&] {
      return mismatch("conv_transpose2d", "weight.shape[0] channels", images, filters, options.groups);
    });

    Shape lengths;
    std::vector<std::pair<Dim, Dim>> widths(2, std::pair<Dim, Dim>(0, 0));
    for (int i = 0; i < 2; ++i) {
      const Sliding& axis = convolver.axes[i];
      require(extra[i] >= 0 && extra[i] < std::max(axis.stride, axis.dilation),
              "conv_transpose2d needs an output_padding from 0 to below the stride or the dilation, but got {}",
              extra[i]);
      check(images.size(2 + i) >= 1, "conv_transpose2d needs images with pixels, but axis {} is empty", {Dim(2 + i)});
      const Dim length =
          (images.size(2 + i) - 1) * axis.stride + (axis.reach() + 1 + extra[i] - 2 * int64_t{axis.padding});
      check(length >= 1, "conv_transpose2d would give a length of {}", {length});
      lengths.push_back(length);
      // A convolution of the result has a further place for each whole stride of output padding.
      widths.emplace_back(0, extra[i] / axis.stride);
    }
    const DType dtype = result_type({images, filters});
    return with_bias(convolver.convolve_transposed(pad(images.astype(dtype), widths), filters.astype(dtype), lengths),
                     in[2]);
  });
}

}  // namespace tfc
