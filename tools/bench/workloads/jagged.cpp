#include "tfc/jagged.h"

#include <cmath>

#include "tfc/nn.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

constexpr int64_t max_len = 256;
constexpr int64_t features = 128;

/// Row i has (i * 7919) % 257 entries, so 0 to 256.
struct Data {
  Data() {
    for (int64_t row = 0; row < rows; ++row) starts.push_back(starts.back() + row * 7919 % 257);
    offsets = array(starts);
    values = normal({starts.back(), features});
  }

  /// `visit(position among the values, position in the padded tensor)` for each real element.
  void each_element(FunctionRef<void(int64_t, int64_t)> visit) const {
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t i = starts[row] * features; i < starts[row + 1] * features; ++i)
        visit(i, i + (row * max_len - starts[row]) * features);
  }

  int64_t rows = size(4096, 512);
  std::vector<int64_t> starts{0};
  Tensor offsets;
  Tensor values;
};

Workload to_padded() {
  const Data data;
  const auto verify = [data](const Tensor& result) {
    const std::vector<float> values = floats(data.values);
    std::vector<float> want(data.rows * max_len * features);
    data.each_element([&](int64_t packed, int64_t padded) { want[padded] = values[packed]; });
    expect(floats(result) == want, "the padded tensor");
  };
  const auto program = [](const Tensor& v, const Tensor& o) { return jagged_to_padded(v, o, max_len); };
  return pure(bytes_of(data.values) + data.rows * max_len * features * 4, program, verify, data.values, data.offsets);
}

Workload from_padded() {
  const Data data;
  const Tensor dense = normal({data.rows, max_len, features});
  const auto verify = [=](const Tensor& result) {
    const std::vector<float> from = floats(dense);
    const std::vector<float> got = floats(result);
    data.each_element([&](int64_t packed, int64_t padded) { expect(got.at(packed) == from[padded], "an entry"); });
  };
  const auto program = [](const Tensor& d, const Tensor& o, const Tensor& total) {
    return padded_to_jagged(d, o, {.total = total});
  };
  return pure(2 * bytes_of(data.values), program, verify, dense, data.offsets, data.starts.back());
}

/// Pad, add a position table, apply SiLU, unpad.
Workload round_trip() {
  const Data data;
  const Tensor positions = normal({max_len, features});
  const auto verify = [=](const Tensor& result) {
    const std::vector<float> values = floats(data.values);
    const std::vector<float> table = floats(positions);
    const std::vector<float> got = floats(result);
    data.each_element([&](int64_t packed, int64_t padded) {
      const double x = values[packed] + table[padded % (max_len * features)];
      expect_close(got.at(packed), x / (1 + std::exp(-x)), 1e-5, "an entry");
    });
  };
  const auto program = [](const Tensor& v, const Tensor& o, const Tensor& table) {
    return padded_to_jagged(silu(jagged_to_padded(v, o, max_len) + table), o, {.total = v.size(0)});
  };
  return pure(2 * bytes_of(data.values), program, verify, data.values, data.offsets, positions);
}

/// Attention pooling: each row's entries, weighted by the softmax of their dot with a query.
Workload pool() {
  const Data data;
  const Tensor queries = normal({data.rows, features}) * 0.1;
  const auto verify = [=](const Tensor& result) {
    const std::vector<float> v = floats(data.values);
    const std::vector<float> q = floats(queries);
    const std::vector<float> got = floats(result);
    for (int64_t row = 0; row < data.rows; ++row) {
      std::array<double, features> pooled{};
      double total = 0;
      for (int64_t i = data.starts[row]; i < data.starts[row + 1]; ++i) {
        double score = 0;
        for (int64_t f = 0; f < features; ++f) score += double{v[i * features + f]} * q[row * features + f];
        const double weight = std::exp(score);
        total += weight;
        for (int64_t f = 0; f < features; ++f) pooled[f] += weight * v[i * features + f];
      }
      for (int64_t f = 0; f < features; ++f)
        expect_close(got.at(row * features + f), total > 0 ? pooled[f] / total : 0, 1e-4, "a pooled feature");
    }
  };
  const auto program = [](const Tensor& v, const Tensor& o, const Tensor& q) {
    const Jagged rows = jagged(v, o);
    const Jagged weights = softmax(vecdot(rows, expand_dims(q, 1)), {.axis = 1});
    return sum(rows * expand_dims(weights, 2), {.axis = 1});
  };
  return pure(bytes_of(data.values), program, verify, data.values, data.offsets, queries);
}

const Registration registration{{"jagged_to_padded", to_padded},
                                {"padded_to_jagged", from_padded},
                                {"jagged_fused", round_trip},
                                {"jagged_pool", pool}};

}  // namespace
}  // namespace tfc::bench
