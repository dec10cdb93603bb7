// Workloads that pass over memory once.

#include <cmath>

#include "tfc/loss.h"
#include "tfc/random.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

/// The memory ceiling. A plain copy of a value would be no work at all, so this flips the signs on the way.
Workload copy() {
  const Tensor x = normal({size(1 << 28, 1 << 25)});
  const auto verify = [x](const Tensor& y) {
    const std::vector<float> from = floats(x);
    const std::vector<float> to = floats(y);
    for (size_t i = 0; i < from.size(); ++i) expect(to.at(i) == -from[i], "a copied element");
  };
  return pure(2 * bytes_of(x), [](const Tensor& a) { return -a; }, verify, x);
}

double host_mse(const std::vector<float>& x, const std::vector<float>& y) {
  double total = 0;
  for (size_t i = 0; i < x.size(); ++i) total += (double{x[i]} - y[i]) * (double{x[i]} - y[i]);
  return total / static_cast<double>(x.size());
}

Workload mse_of(int64_t n, DType dtype) {
  const Tensor x = normal({n}).astype(dtype);
  const Tensor y = normal({n}).astype(dtype);
  const auto verify = [=](const Tensor& loss) {
    expect_close(loss.item<double>(), host_mse(floats(x), floats(y)), dtype == bf16 ? 3e-3 : 1e-5, "the loss");
  };
  return pure(2 * bytes_of(x), [](const Tensor& a, const Tensor& b) { return mse_loss(a, b); }, verify, x, y);
}

Workload mse() { return mse_of(size(1 << 26, 1 << 24), f32); }

Workload mse_bf16() { return mse_of(size(1 << 27, 1 << 25), bf16); }

Workload mse_small() {
  Workload workload = mse_of(4096, f32);
  workload.bytes.reset();
  return workload;
}

Workload mse_grad() {
  const int64_t n = size(1 << 26, 1 << 24);
  const Tensor x = normal({n});
  const Tensor y = normal({n});
  const auto both = [](const Tensor& a, const Tensor& b) {
    const Tensor loss = mse_loss(a, b);
    return std::pair{loss, grad(loss, a)};
  };
  const auto verify = [=](const std::pair<Tensor, Tensor>& result) {
    const std::vector<float> a = floats(x);
    const std::vector<float> b = floats(y);
    const std::vector<float> gradient = floats(result.second);
    expect_close(result.first.item<double>(), host_mse(a, b), 1e-5, "the loss");
    for (int64_t i = 0; i < n; ++i)
      expect_close(gradient.at(i) * static_cast<double>(n), 2.0 * (a[i] - b[i]), 1e-5, "n times the gradient");
  };
  return pure(3 * bytes_of(x), both, verify, x, y);
}

Workload running_sum() {
  const Tensor x = randint(0, 16, {size(1 << 26, 1 << 24)}, {.seed = 0, .dtype = i32});
  const auto verify = [x](const Tensor& result) {
    const std::vector<int32_t> terms = x.to_vector<int32_t>();
    const std::vector<int32_t> sums = result.to_vector<int32_t>();
    int32_t total = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      total += terms[i];
      expect(sums.at(i) == total, "a running sum");
    }
  };
  return pure(2 * bytes_of(x), [](const Tensor& a) { return cumsum(a, {.axis = 0, .dtype = i32}); }, verify, x);
}

Workload normal_draws() {
  const int64_t n = size(1 << 26, 1 << 22);
  const auto verify = [n](const Tensor& result) {
    std::array<double, 3> sums{};
    for (const double z : floats(result)) sums = {sums[0] + z, sums[1] + z * z, sums[2] + z * z * z * z};
    const auto count = static_cast<double>(n);
    const double noise = 5 / std::sqrt(count);
    expect_close(sums[0] / count, 0, noise, "the mean");
    expect_close(sums[1] / count, 1, noise, "the variance");
    expect_close(sums[2] / count, 3, 3 * noise, "the fourth moment");
  };
  return pure(4 * n, [n] { return randn({n}); }, verify);
}

const Registration registration{{"copy", copy},           {"mse", mse},           {"mse_bf16", mse_bf16},
                                {"mse_small", mse_small}, {"mse_grad", mse_grad}, {"scan", running_sum},
                                {"randn", normal_draws}};

}  // namespace
}  // namespace tfc::bench
