#include "tools/bench/workload.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

#include "tfc/random.h"

namespace tfc::bench {
namespace {

template <class T, class Agree>
void compare_elements(const Tensor& got, const Tensor& want, Agree agree) {
  const std::vector<T> ours = got.to_vector<T>();
  const std::vector<T> right = want.to_vector<T>();
  for (size_t i = 0; i < right.size(); ++i)
    if (!agree(ours[i], right[i]))
      throw std::runtime_error(fmt::format("wrong result: element {} is {}, but should be {}", i, ours[i], right[i]));
}

}  // namespace

std::vector<Entry>& all_workloads() {
  static std::vector<Entry> entries;
  return entries;
}

int64_t size(int64_t on_gpu, int64_t on_cpu) { return default_device().kind == Device::Kind::cuda ? on_gpu : on_cpu; }

Tensor normal(const Shape& shape) {
  static int seed = 0;
  return randn(shape, {.seed = seed++});
}

int64_t bytes_of(const Tensor& x) { return x.numel().item<int64_t>() * size_of(x.dtype()); }

std::vector<float> floats(const Tensor& x) { return x.to_vector<float>(); }

void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(fmt::format("wrong result: {}", what));
}

void expect_close(double got, double want, double tolerance, const char* what) {
  if (std::abs(got - want) <= tolerance * (1 + std::abs(want))) return;
  throw std::runtime_error(fmt::format("wrong result: {} is {}, but should be {}", what, got, want));
}

void expect_same_elements(const Tensor& got, const Tensor& want, double cancellation) {
  expect(got.dtype() == want.dtype(), "the dtype");
  expect(got.sizes() == want.sizes(), "the shape");
  if (is_float(want.dtype())) {
    compare_elements<double>(got, want, [=](double ours, double right) {
      return std::abs(ours - right) <= 1e-4 * std::abs(right) + cancellation;
    });
  } else {
    compare_elements<int64_t>(got, want, std::equal_to<>());
  }
}

}  // namespace tfc::bench
