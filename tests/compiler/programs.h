#pragma once

// Programs and inputs for the tests that compile whole Graphs.

#include <functional>

#include "tests/support/test.h"

namespace tfc::test {

using Program = std::function<Tensors(const Tensors&)>;

/// Numbers from -1 to 1 without a pattern along any axis.
inline Tensor scrambled(const Shape& shape) {
  const Tensor like = zeros(shape);
  const Tensor position = arange(like.numel());
  return reshape(((position * position % 1009 + position * 31) % 257).astype(f32) / 128 - 1, shape);
}

}  // namespace tfc::test

/// Like ON_EACH_DEVICE, for the devices that run kernels.
#define ON_COMPILED_DEVICES() \
  ON_EACH_DEVICE();           \
  if (tfc::test::on(tfc::Device::Kind::interp)) return
