#include "tfc/convolution.h"

#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

Extent2 extent_of(const Value& value) {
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
Value pooled(Args a) {
  return F(a[0].tensor(), extent_of(a[1]), {extent_of(a[2].is_none() ? a[1] : a[2]), extent_of(a[3])});
}

const Binding window_functions[] = {
    {"conv1d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
     "Of [batch, channels, length] with [outputs, channels / groups, size].",
     [](Args a) -> Value {
       const Conv1dOptions options{line_extent_of(a[3]), line_extent_of(a[4]), line_extent_of(a[5]),
                                   a[6].small_integer()};
       return conv1d(a[0].tensor(), a[1].tensor(), a[2].optional_tensor(), options);
     }},
    {"conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
     "Of [batch, channels, height, width] with [outputs, channels / groups, height, width].",
     [](Args a) -> Value {
       const Conv2dOptions options{extent_of(a[3]), extent_of(a[4]), extent_of(a[5]), a[6].small_integer()};
       return conv2d(a[0].tensor(), a[1].tensor(), a[2].optional_tensor(), options);
     }},
    {"conv3d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
     "As conv2d, with a depth before each height.",
     [](Args a) -> Value {
       const Conv3dOptions options{volume_extent_of(a[3]), volume_extent_of(a[4]), volume_extent_of(a[5]),
                                   a[6].small_integer()};
       return conv3d(a[0].tensor(), a[1].tensor(), a[2].optional_tensor(), options);
     }},
    {"conv_transpose2d(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
     "The gradient of conv2d for its images, with a weight of [channels, outputs / groups, height, width].",
     [](Args a) -> Value {
       const ConvTranspose2dOptions options{extent_of(a[3]), extent_of(a[4]), extent_of(a[5]), a[6].small_integer(),
                                            extent_of(a[7])};
       return conv_transpose2d(a[0].tensor(), a[1].tensor(), a[2].optional_tensor(), options);
     }},
    {"max_pool2d(x, size, stride=None, padding=0)", "The largest of each window over the last two axes.",
     pooled<max_pool2d>},
    {"avg_pool2d(x, size, stride=None, padding=0)", "The mean of each window over the last two axes.",
     pooled<avg_pool2d>},
};

}  // namespace

void add_convolutions(Library& library) { library.add("networks", window_functions); }

}  // namespace tfc::script
