#pragma once

// Running a test on each device, and comparing tensors:
//
//   TEST_CASE("sum adds") {
//     ON_EACH_DEVICE();
//     CHECK_CLOSE(sum(arange(4)), 6);
//   }

#include <string>
#include <vector>

#include "tests/support/catch.h"
#include "tfc/dsl.h"

namespace tfc::test {

/// The devices that TFC_TEST_DEVICES lists with commas; by default interp, cpu, sim and, where there is a GPU, cuda.
std::vector<std::string> device_names();

/// Makes a device the default while it lives.
class DeviceScope {
 public:
  explicit DeviceScope(const std::string& name) : outer_(default_device()) { set_default_device(Device(name)); }
  ~DeviceScope() { set_default_device(outer_); }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  Device outer_;
};

/// Whether the default device is of this kind.
inline bool on(Device::Kind kind) { return default_device().kind == kind; }

struct Tolerance {
  double relative = 1e-5;
  double absolute = 1e-6;
};

/// Empty if the shapes and elements agree, with NaN equal to NaN, and else what differs. A scalar `want` stands for
/// every element. Integers must be equal.
std::string difference(const Tensor& got, const Tensor& want, Tolerance tolerance = {});

}  // namespace tfc::test

/// Runs the rest of the test once for each device, as the default one.
#define ON_EACH_DEVICE()                                                           \
  const std::string device_name = GENERATE(from_range(tfc::test::device_names())); \
  CAPTURE(device_name);                                                            \
  const tfc::test::DeviceScope device_scope(device_name)

/// (got, want) or (got, want, {relative, absolute})
#define CHECK_CLOSE(...) CHECK(tfc::test::difference(__VA_ARGS__) == "")
/// (got, want). It compares values, not dtypes or bits, so 0 equals -0.
#define CHECK_EQUAL(...) CHECK(tfc::test::difference(__VA_ARGS__, {0, 0}) == "")
