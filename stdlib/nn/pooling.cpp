// Pooling reduces over a view of its windows, so its gradients are pads and sums, with no atomics.

#include "stdlib/nn/windows.h"
#include "stdlib/support.h"
#include "tfc/convolution.h"

namespace tfc {
namespace {

using namespace lib;

Slidings pooling_windows(Extent2 size, const Pool2dOptions& options) {
  const Extent2 stride = options.stride.value_or(size);
  return {{size.height, stride.height, options.padding.height}, {size.width, stride.width, options.padding.width}};
}

/// `combine` reduces each window, and `fill_for` gives the value of the padding.
Tensor pool(const char* name, const Operand& x, const Slidings& axes,
            Tensor (*combine)(const Operand&, const ReduceOptions&), Scalar (*fill_for)(DType)) {
  return fused(keyed(Key(name), axes), x.where, {x}, [&](const Tensors& in) {
    require(in[0].rank() >= 2, "{} needs images, but got {}", name, describe(in[0]));
    require_valid(name, axes);
    const auto tiles = [](const Sliding& axis) { return axis.stride == axis.size && axis.padding == 0; };
    const Tensor all = windows(in[0], axes, fill_for(in[0].dtype()));
    if (!tiles(axes[0]) || !tiles(axes[1])) return combine(all, {.axis = {-4, -3}});
    // Windows that do not overlap are a reshape, whose gradient needs no sum.
    const Dim rows = all.size(-2);
    const Dim columns = all.size(-1);
    Shape shape = in[0].shape();
    shape.resize(shape.size() - 2);
    shape.insert(shape.end(), {rows, axes[0].size, columns, axes[1].size});
    const Tensor covered = in[0][{ellipsis, slice(0, rows * axes[0].size), slice(0, columns * axes[1].size)}];
    return combine(reshape(covered, shape), {.axis = {-3, -1}});
  });
}

}  // namespace

Tensor max_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options) {
  const Slidings axes = pooling_windows(size, options);
  const CallSite site(x.where);
  Tensor largest = pool("max_pool2d", x, axes, max, [](DType dtype) { return bound_of(dtype, false); });
  const bool is_padded = options.padding.height > 0 || options.padding.width > 0;
  if (!is_tracing() || !is_padded || !is_float(largest.dtype())) return largest;
  // A maximum of -inf ties with the padding, which takes a share of the gradient. A factor makes up for that share.
  const Shape image{x.size(-2), x.size(-1)};
  const auto backward = [image, axes](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    const Tensor real_share = mean(windows(ones(image, accumulator_of(in[0].dtype())), axes), {.axis = {0, 1}});
    return Tensors{cotangents[0] * where(in[0] == -infinity, 1 / real_share, 1).astype(in[0].dtype())};
  };
  return custom_grad([](const Tensors& in) { return in; }, backward, Tensors{largest}, x.where)[0];
}

Tensor avg_pool2d(const Operand& x, Extent2 size, const Pool2dOptions& options) {
  return pool("avg_pool2d", x, pooling_windows(size, options), mean, [](DType) { return Scalar(0); });
}

}  // namespace tfc
