#pragma once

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

/// Compares a program on the default device with `interp`, and gives the launches of one call.
inline int64_t launches_of_checked(const Program& program, const Tensors& inputs, Tolerance tolerance = {1e-4, 1e-4}) {
  Tensors copies;
  for (const Tensor& x : inputs) copies.push_back(x.to("interp"));
  Tensors want;
  {
    const DeviceScope reference("interp");
    want = jit(program)(copies);
  }
  const auto compiled = jit(program);
  const int64_t before = counters().launches;
  const Tensors got = compiled(inputs);
  const int64_t launches = counters().launches - before;
  for (size_t i = 0; i < want.size(); ++i) {
    CAPTURE(i);
    CHECK_CLOSE(got[i], want[i].to(default_device()), tolerance);
  }
  return launches;
}

}  // namespace tfc::test

/// Like ON_EACH_DEVICE, for the devices that run kernels.
#define ON_COMPILED_DEVICES() \
  ON_EACH_DEVICE();           \
  if (tfc::test::on(tfc::Device::Kind::interp)) return
