#include "tools/bench/workload.h"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

#include "tfc/random.h"

namespace tfc::bench {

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

}  // namespace tfc::bench
