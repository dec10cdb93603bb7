#include "tests/support/test.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <sstream>

#include "runtime/cuda/cuda_driver.h"

namespace tfc::test {
namespace {

template <class T, class Agree>
std::string first_difference(const Tensor& got, const Tensor& want, Agree agree) {
  const std::vector<T> got_values = got.to_vector<T>(), want_values = want.to_vector<T>();
  for (size_t i = 0; i < got_values.size(); ++i) {
    const T wanted = want_values[want.rank() == 0 ? 0 : i];
    if (!agree(got_values[i], wanted))
      return fmt::format("element {} of {} is {}, not {}", i, describe(got), got_values[i], wanted);
  }
  return "";
}

}  // namespace

std::vector<std::string> device_names() {
  const char* chosen = std::getenv("TFC_TEST_DEVICES");
  if (!chosen || !*chosen) chosen = rt::gpu_count() > 0 ? "interp,cpu,sim,cuda" : "interp,cpu,sim";
  std::vector<std::string> names;
  std::istringstream list(chosen);
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  return names;
}

std::string difference(const Tensor& got, const Tensor& want, Tolerance tolerance) {
  if (want.rank() > 0 && got.sizes() != want.sizes())
    return fmt::format("got {}, but wanted {}", describe(got), describe(want));
  if (!is_float(got.dtype()) && !is_float(want.dtype()))
    return first_difference<int64_t>(got, want, [](int64_t a, int64_t b) { return a == b; });
  return first_difference<double>(got, want, [&](double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  });
}

}  // namespace tfc::test
