#include <algorithm>
#include <bit>

#include "tfc/sort.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

/// A hash that ignores order.
uint64_t fingerprint(const std::vector<float>& keys) {
  uint64_t total = 0;
  for (const float key : keys) {
    const uint64_t mixed = std::bit_cast<uint32_t>(key) * uint64_t{0x9E3779B97F4A7C15};
    total += mixed * (mixed >> 32);
  }
  return total;
}

Workload sort_keys() {
  const Tensor x = normal({size(1 << 26, 1 << 22)});
  const auto verify = [x](const Tensor& result) {
    const std::vector<float> keys = floats(result);
    expect(std::is_sorted(keys.begin(), keys.end()), "the order of the keys");
    expect(fingerprint(keys) == fingerprint(floats(x)), "the set of keys");
  };
  return pure(std::nullopt, [](const Tensor& keys) { return sort(keys); }, verify, x);
}

/// Stable, f32 keys carrying i32 values.
Workload sort_pairs() {
  const int64_t n = size(1 << 26, 1 << 22);
  const Tensor x = normal({n});
  const auto verify = [=](const std::pair<Tensor, Tensor>& result) {
    const std::vector<float> unsorted = floats(x);
    const std::vector<float> keys = floats(result.first);
    const std::vector<int32_t> from = result.second.to_vector<int32_t>();
    for (int64_t i = 0; i < n; ++i) {
      expect(keys.at(i) == unsorted.at(from.at(i)), "the value of a key");
      expect(i == 0 || keys[i - 1] < keys[i] || (keys[i - 1] == keys[i] && from[i - 1] < from[i]), "the stable order");
    }
  };
  const auto program = [](const Tensor& keys, const Tensor& values) { return radix_sort(keys, values); };
  return pure(std::nullopt, program, verify, x, arange(n, i32));
}

const Registration registration{{"sort_keys", sort_keys}, {"sort_pairs", sort_pairs}};

}  // namespace
}  // namespace tfc::bench
