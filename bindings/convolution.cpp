#include "tfc/convolution.h"

#include "bindings/groups.h"

namespace tfc::script {
namespace {

Extent2 image_extent_of(const Value& value) {
  if (!value.is_sequence()) return value.small_integer();
  const Values both = value.items();
  if (both.size() != 2) value.mismatch("one integer or two");
  return {both[0].small_integer(), both[1].small_integer()};
}

Extent3 volume_extent_of(const Value& value) {
  if (!value.is_sequence()) return value.small_integer();
  const Values all = value.items();
  if (all.size() != 3) value.mismatch("one integer or three");
  return {all[0].small_integer(), all[1].small_integer(), all[2].small_integer()};
}

int line_extent_of(const Value& value) {
  if (!value.is_sequence()) return value.small_integer();
  const Values all = value.items();
  if (all.size() != 1) value.mismatch("one integer");
  return all[0].small_integer();
}

template <Tensor (*F)(const Operand&, Extent2, const Pool2dOptions&)>
Tensor pooled(const Tensor& x, const Value& size, const Value& stride, const Value& padding) {
  return F(x, image_extent_of(size), {image_extent_of(stride.is_none() ? size : stride), image_extent_of(padding)});
}

const Binding window_functions[] = {
    {"conv1d(x, weight, bias=None, stride: Integers=1, padding: Integers=0, dilation: Integers=1, groups=1)",
     "Of [batch, channels, length] with [outputs, channels / groups, size].",
     [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Value& stride, const Value& padding,
        const Value& dilation, int groups) {
       const Conv1dOptions options{line_extent_of(stride), line_extent_of(padding), line_extent_of(dilation), groups};
       return conv1d(x, weight, bias, options);
     }},
    {"conv2d(x, weight, bias=None, stride: Integers=1, padding: Integers=0, dilation: Integers=1, groups=1)",
     "Of [batch, channels, height, width] with [outputs, channels / groups, height, width].",
     [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Value& stride, const Value& padding,
        const Value& dilation, int groups) {
       const Conv2dOptions options{image_extent_of(stride), image_extent_of(padding), image_extent_of(dilation),
                                   groups};
       return conv2d(x, weight, bias, options);
     }},
    {"conv3d(x, weight, bias=None, stride: Integers=1, padding: Integers=0, dilation: Integers=1, groups=1)",
     "As conv2d, with a depth before each height.",
     [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Value& stride, const Value& padding,
        const Value& dilation, int groups) {
       const Conv3dOptions options{volume_extent_of(stride), volume_extent_of(padding), volume_extent_of(dilation),
                                   groups};
       return conv3d(x, weight, bias, options);
     }},
    {"conv_transpose2d(x, weight, bias=None, stride: Integers=1, padding: Integers=0, output_padding: Integers=0, "
     "groups=1, dilation: Integers=1)",
     "The gradient of conv2d for its images, with a weight of [channels, outputs / groups, height, width].",
     [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Value& stride, const Value& padding,
        const Value& output_padding, int groups, const Value& dilation) {
       const ConvTranspose2dOptions options{image_extent_of(stride), image_extent_of(padding),
                                            image_extent_of(output_padding), groups, image_extent_of(dilation)};
       return conv_transpose2d(x, weight, bias, options);
     }},
    {"max_pool2d(x, size: Integers, stride: Integers | None=None, padding: Integers=0)",
     "The largest of each window over the last two axes.", pooled<max_pool2d>},
    {"avg_pool2d(x, size: Integers, stride: Integers | None=None, padding: Integers=0)",
     "The mean of each window over the last two axes.", pooled<avg_pool2d>},
};

}  // namespace

void add_convolutions(Library& library) { library.add("networks", window_functions); }

}  // namespace tfc::script
