// Convolution and pooling see their windows as a stack of strided slices. Those are views, so their gradients are pads
// and sums, with no atomics.

#include "stdlib/support.h"
#include "tfc/nn.h"

namespace tfc {
namespace {

using namespace lib;

struct Window {
  Extent2 size;
  Extent2 stride;
  Extent2 padding;
  Extent2 dilation = 1;
};

Key keyed(Key key, std::initializer_list<Extent2> extents) {
  for (const Extent2& extent : extents) {
    key.add(extent.height);
    key.add(extent.width);
  }
  return key;
}

/// Each place of a window along `axis`, one of the last two, as a new axis before those.
Tensor slide(const Tensor& x, int axis, int size, int stride, int dilation) {
  const int64_t reach = int64_t{size - 1} * dilation;
  const Dim length = x.size(axis);
  check(length > reach, "a window that spans {} does not fit in a padded axis of {}", {reach + 1, length});
  Tensors shifted;
  for (int64_t offset = 0; offset <= reach; offset += dilation) {
    const Slice taps = slice(offset, offset == reach ? none : Tensor(offset - reach), stride);
    shifted.push_back(axis == -1 ? x[{ellipsis, taps}] : x[{ellipsis, taps, slice()}]);
  }
  return stack(shifted, {.axis = x.rank() - 2});
}

/// From [..., height, width] to [..., window height, window width, rows of windows, columns of windows].
Tensor windows(const char* function, const Tensor& x, const Window& w, const Scalar& fill) {
  require(x.rank() >= 2, "{} needs images, but got {}", function, describe(x));
  for (const Extent2& extent : {w.size, w.stride, w.dilation})
    require(extent.height >= 1 && extent.width >= 1, "{} needs sizes, strides and dilations of at least 1", function);
  require(w.padding.height >= 0 && w.padding.width >= 0, "{} got a negative padding", function);

  std::vector<std::pair<Dim, Dim>> widths(x.rank() - 2, std::pair<Dim, Dim>(0, 0));
  widths.emplace_back(w.padding.height, w.padding.height);
  widths.emplace_back(w.padding.width, w.padding.width);
  const Tensor padded = w.padding.height > 0 || w.padding.width > 0 ? pad(x, widths, {.value = fill}) : x;
  const Tensor rows = slide(padded, -2, w.size.height, w.stride.height, w.dilation.height);
  return slide(rows, -1, w.size.width, w.stride.width, w.dilation.width);
}

Tensor pool(const char* name, const Operand& x, Extent2 size, const Pool2dOptions& options,
            Tensor (*combine)(const Operand&, const ReduceOptions&), Scalar (*fill_for)(DType)) {
  const Window window{size, options.stride.value_or(size), options.padding};
  return fused(keyed(Key(name), {window.size, window.stride, window.padding}), x.where, {x}, [&](const Tensors& in) {
    const bool tiles_image = window.stride.height == size.height && window.stride.width == size.width &&
                             window.padding.height == 0 && window.padding.width == 0;
    const Tensor all = windows(name, in[0], window, fill_for(in[0].dtype()));
    if (!tiles_image) return combine(all, {.axis = {-4, -3}});
    // Windows that do not overlap are a reshape, whose gradient needs no sum.
    const Dim rows = all.size(-2);
    const Dim columns = all.size(-1);
    Shape shape = in[0].shape();
    shape.resize(shape.size() - 2);
    shape.insert(shape.end(), {rows, size.height, columns, size.width});
    const Tensor covered = in[0][{ellipsis, slice(0, rows * size.height), slice(0, columns * size.width)}];
    return combine(reshape(covered, shape), {.axis = {-3, -1}});
  });
}

}  // namespace

Tensor conv2d(const Operand& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  const Key key = keyed(Key("conv2d", options.groups), {options.stride, options.padding, options.dilation});
  return fused(key, x.where, {x, weight, bias}, [&](const Tensors& in) {
    const Tensor& images = in[0];
    const Tensor& filters = in[1];
    const int groups = options.groups;
    require(images.rank() == 4 && filters.rank() == 4 && groups >= 1,
            "conv2d needs images and a weight of rank 4 and at least one group, but got {}, {} and {}",
            describe(images), describe(filters), groups);
    const Dim batch = images.size(0);
    const Dim outputs = filters.size(0);
    check(images.size(1) == filters.size(1) * groups, "conv2d got images of {} channels, but a weight for {}",
          {images.size(1), filters.size(1) * groups});
    check(outputs % groups == 0, "conv2d cannot split {} outputs into {} groups", {outputs, groups});

    const Extent2 size(static_cast<int>(static_size(filters, 2)), static_cast<int>(static_size(filters, 3)));
    const Tensor patches = windows("conv2d", images, {size, options.stride, options.padding, options.dilation}, 0);
    const Dim taps = filters.size(1) * (size.height * size.width);
    const Dim height = patches.size(-2);
    const Dim width = patches.size(-1);
    const Tensor products = matmul(reshape(filters, {groups, floor_divide(outputs, groups), taps}),
                                   reshape(patches, {batch, groups, taps, height * width}));
    const Tensor y = reshape(products, {batch, outputs, height, width});
    return in[2].defined() ? y + reshape(in[2], {outputs, 1, 1}) : y;
  });
}

Tensor max_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options) {
  const Window window{size, options.stride.value_or(size), options.padding};
  const CallSite site(x.where);
  Tensor largest = pool("max_pool2d", x, size, options, max, [](DType dtype) { return bound_of(dtype, false); });
  const bool is_padded = window.padding.height > 0 || window.padding.width > 0;
  if (!is_tracing() || !is_padded || !is_float(largest.dtype())) return largest;
  // A maximum of -inf ties with the padding, which takes a share of the gradient. A factor makes up for that share, and
  // leaves -inf as it is.
  const Tensor image = ones({x.size(-2), x.size(-1)}, accumulator_of(largest.dtype()));
  const Tensor real_share = mean(windows("max_pool2d", image, window, 0), {.axis = {0, 1}});
  return largest * where(largest == -infinity, 1 / real_share, 1).astype(largest.dtype());
}

Tensor avg_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options) {
  return pool("avg_pool2d", x, size, options, mean, [](DType) { return Scalar(0); });
}

}  // namespace tfc
