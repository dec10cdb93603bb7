#include <cmath>
#include <numeric>

#include "tests/support/test.h"

namespace tfc::test {
namespace {

Tensor scattered_values(const Shape& shape, DType dtype) {
  return (reshape(arange(empty(shape).numel()), shape) * 7919 % 13 - 6).astype(dtype);
}

/// Composes the affine map x -> a[0] x + a[1] with that of b. This is associative, but not commutative.
Tensors compose(const Tensors& a, const Tensors& b) { return {a[0] * b[0], a[1] * b[0] + b[1]}; }

}  // namespace

TEST_CASE("reductions work over any axes") {
  ON_EACH_DEVICE();
  const Tensor x = reshape(arange(12, f32), {2, 2, 3});
  CHECK_EQUAL(sum(x), 66);
  CHECK_EQUAL(sum(x, {.axis = {0, -1}}), array({24, 42}));
  CHECK(sum(x, {.axis = 1, .keepdims = true}).sizes() == std::vector<int64_t>{2, 1, 3});
  CHECK_EQUAL(prod(x[0], {.axis = 1}), array({0, 60}));
  CHECK_EQUAL(mean(x, {.axis = {0, 1}}), array({4.5, 5.5, 6.5}));
  CHECK_CLOSE(var(x[0][0] + 1e4), 2.0 / 3);
  CHECK_CLOSE(stddev(x[0][0], {.correction = 1}), 1);
  CHECK_CLOSE(norm(array({3, -4})), 5);
  CHECK_EQUAL(norm(array({3, -4}), {.ord = INFINITY}), 4);
  CHECK_EQUAL(min(x, {.axis = {1, 2}}), array({0, 6}));
  CHECK_EQUAL(any(x > 10, {.axis = {1, 2}}), array({false, true}));
  CHECK_EQUAL(all(x > 0, {.axis = {1, 2}}), array({false, true}));
  CHECK_EQUAL(sum(full({3}, 100, i8)), 300);
  CHECK_THROWS_WITH(sum(x, {.axis = 3}), mentions("axis 3"));
}

TEST_CASE("empty axes and NaN reduce as in NumPy") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(sum(zeros({0, 2}), {.axis = 0}), zeros({2}));
  CHECK_EQUAL(prod(zeros({0})), 1);
  CHECK_EQUAL(mean(zeros({0})), NAN);
  CHECK_THROWS_WITH(max(zeros({0})), mentions("at least one element"));
  const Tensor x = array({{1, 5, 5}, {2, NAN, NAN}}, f32);
  CHECK_EQUAL(max(x, {.axis = 1}), array({5, NAN}, f32));
  CHECK_EQUAL(argmax(x, {.axis = 1}), array({1, 1}));
  CHECK_EQUAL(argmin(x, {.axis = 1}), array({0, 1}));
  CHECK_EQUAL(argmax(full({3000}, -INFINITY)), 0);
}

TEST_CASE("sums along rows and columns are right at every shape") {
  ON_EACH_DEVICE();
  for (const auto& [rows, columns] : {std::pair{1, 70001}, {3, 4099}, {33, 65}, {1025, 3}, {4099, 17}, {30011, 2}}) {
    CAPTURE(rows, columns);
    const Tensor x = scattered_values({rows, columns}, f32);
    const std::vector<int> host = x.to_vector<int>();
    std::vector<int> across(rows), down(columns);
    for (size_t i = 0; i < host.size(); ++i) {
      across[i / columns] += host[i];
      down[i % columns] += host[i];
    }
    CHECK(sum(x, {.axis = 1}).to_vector<int>() == across);
    CHECK(sum(x, {.axis = 0}).to_vector<int>() == down);
  }
}

TEST_CASE("sums are blocked, and do not vary with the number of threads") {
  const DeviceScope cpu("cpu");
  // A running f32 sum of ones would stop growing at 2^24.
  CHECK_EQUAL(jit([](const Tensor& one) { return mean(broadcast_to(one, {int64_t{1} << 31})); })(ones({})), 1);
  const Tensor x = sin(arange(3'000'001, f32));
  const int threads = thread_count();
  std::vector<Tensor> results;
  for (const int count : {1, 2, 5}) {
    set_thread_count(count);
    results.push_back(stack({sum(x), cumsum(x)[-1]}));
    CHECK_EQUAL(results.back(), results.front());
  }
  set_thread_count(threads);
}

TEST_CASE("scans run along any axis, in either direction") {
  ON_EACH_DEVICE();
  const Tensor x = array({{1, 2, 3}, {4, 5, 6}});
  CHECK_EQUAL(cumsum(x), array({1, 3, 6, 10, 15, 21}));
  CHECK_EQUAL(cumsum(x, {.axis = 0}), array({{1, 2, 3}, {5, 7, 9}}));
  CHECK_EQUAL(cumprod(x, {.axis = 1, .reverse = true, .exclusive = true}), array({{6, 3, 1}, {30, 6, 1}}));
  CHECK_EQUAL(scan(flatten(x), 0, add, {.begin = array({0, 0, 2, 2, 2, 5})}), array({1, 3, 3, 7, 12, 6}));
  for (const int n : {0, 1, 31, 4097, 70001}) {
    const Tensor terms = scattered_values({n}, i32);
    std::vector<int> want = terms.to_vector<int>();
    std::partial_sum(want.begin(), want.end(), want.begin());
    CHECK(cumsum(terms).to_vector<int>() == want);
  }
}

TEST_CASE("a user's combiner keeps the order of its operands") {
  ON_EACH_DEVICE();
  const Tensor slopes = scattered_values({20011}, u32) | 1, offsets = arange(20011, u32);
  std::vector<uint32_t> want;
  uint32_t value = 0;
  for (const uint32_t slope : slopes.to_vector<uint32_t>()) {
    const auto offset = static_cast<uint32_t>(want.size());
    value = value * slope + offset;
    want.push_back(value);
  }
  CHECK(scan({slopes, offsets}, {1, 0}, compose)[1].to_vector<uint32_t>() == want);
  CHECK(reduce({slopes, offsets}, {1, 0}, compose)[1].item<uint32_t>() == want.back());
  CHECK_THROWS_WITH(reduce(offsets, 0, [](const Tensor& a, const Tensor& b) { return a < b; }),
                    mentions("keep the type"));
}

TEST_CASE("a reduction's range may depend on its result's index") {
  ON_EACH_DEVICE();
  const Tensor values = arange(30000);
  const Tensor begin = array({0, 0, 5, 7, 29990, -3}), end = array({0, 5, 4, 29990, 99999, 2});
  const auto total = [](int64_t from, int64_t to) { return (to - from) * (from + to - 1) / 2; };
  CHECK_EQUAL(reduce(values[newaxis], 0, add, {.axis = 1, .begin = begin, .end = end}),
              array({0, 10, 0, total(7, 29990), total(29990, 30000), 1}));
}

TEST_CASE("matmul batches, broadcasts and takes vectors") {
  ON_EACH_DEVICE();
  for (const DType dtype : {f32, f64, f16, i32}) {
    for (const auto& [m, k, n] :
         {std::tuple{1, 1, 1}, {5, 0, 3}, {17, 33, 65}, {2, 300, 19}, {70, 9, 1}, {5001, 9, 2}}) {
      CAPTURE(name_of(dtype), m, k, n);
      const Tensor a = scattered_values({2, m, k}, dtype), b = scattered_values({n, k}, dtype).T();
      const std::vector<int> left = a.to_vector<int>(), right = b.to_vector<int>();
      std::vector<int> want(2 * m * n);
      for (size_t i = 0; i < want.size(); ++i)
        for (int j = 0; j < k; ++j) want[i] += left[i / n * k + j] * right[j * n + i % n];
      CHECK_EQUAL(matmul(a, b), array(want, {2, m, n}).astype(dtype));
    }
  }
  const Tensor m = array({{1, 2}, {3, 4}}, f32), v = array({1, 10}, f32);
  CHECK_EQUAL(matmul(m, v), array({21, 43}));
  CHECK_EQUAL(matmul(v, stack({m, -m})), array({{31, 42}, {-31, -42}}));
  CHECK_THROWS_WITH(matmul(ones({128, 64}), ones({32, 10})),
                    mentions("matmul needs equal inner sizes, but got f32[128, 64] and f32[32, 10]"));
}

TEST_CASE("deterministic mode lets the last set win, and repeats float scatters") {
  ON_EACH_DEVICE();
  const Tensor at = arange(5000) % 3, values = sin(arange(5000, f32));
  set_deterministic(true);
  const Tensor last = scatter(zeros({3}, i64), at, arange(5000));
  const Tensor first_sums = scatter(zeros({3}), at, values, {.op = "add"});
  const Tensor second_sums = scatter(zeros({3}), at, values, {.op = "add"});
  const Tensor first_scan = cumsum(tile(values, {20})), second_scan = cumsum(tile(values, {20}));
  set_deterministic(false);
  CHECK_EQUAL(last, array({4998, 4999, 4997}));
  CHECK_EQUAL(first_sums, second_sums);
  CHECK_EQUAL(first_scan, second_scan);
}

}  // namespace tfc::test
