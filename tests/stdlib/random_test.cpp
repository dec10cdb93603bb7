#include "tfc/random.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/test.h"

namespace tfc::test {
namespace {

constexpr int samples = 20000;
/// Five standard errors of a mean of `samples` values of variance 1.
const double noise = 5 / std::sqrt(samples);

double mean_of(const Tensor& x) { return mean(x.astype(f64)).item<double>(); }
bool differ(const Tensor& a, const Tensor& b) { return any(a != b).item<bool>(); }

}  // namespace

TEST_CASE("philox and pcg give their known answers") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(philox(zeros({4}, u32), zeros({2}, u32)),
              array({0x6627E8D5U, 0xE169C58DU, 0xBC57AC4CU, 0x9B00DBD8U}, u32));
  CHECK_EQUAL(pcg(array({0U, 1U, 4294967295U}, u32)), array({129708002U, 2831084092U, 3861530882U}, u32));
  CHECK_THROWS_WITH(philox(zeros({3}, u32), zeros({2}, u32)), mentions("u32[..., 4]"));
}

TEST_CASE("element i of rand is word i % 4 of Philox block i / 4") {
  ON_EACH_DEVICE();
  const Tensor words = flatten(philox(array({{0, 0, 0, 0}, {1, 0, 0, 0}}, u32), array({7, 1}, u32)));
  const Tensor want = (words >> 8).astype(f32) / (1 << 24);
  CHECK_EQUAL(rand({2, 3}, {.seed = (int64_t{1} << 32) + 7}), reshape(want[slice(0, 6)], {2, 3}));
}

TEST_CASE("uniform and normal draws have their moments") {
  ON_EACH_DEVICE();
  for (const DType dtype : {bf16, f32, f64}) {
    CAPTURE(name_of(dtype));
    const Tensor u = rand({samples}, {.seed = 1, .dtype = dtype}).astype(f64);
    CHECK(all(u >= 0 && u < 1).item<bool>());
    CHECK(std::abs(mean_of(u) - 0.5) < noise / 3);
    const Tensor z = randn({samples}, {.seed = 2, .dtype = dtype}).astype(f64);
    CHECK(std::abs(mean_of(z)) < noise);
    // The variance of z^2 is 2, and that of z^4 is 96.
    CHECK(std::abs(mean_of(square(z)) - 1) < noise * std::sqrt(2.0));
    CHECK(std::abs(mean_of(square(square(z))) - 3) < noise * std::sqrt(96.0));
  }
}

TEST_CASE("Box-Muller's pair and neighbouring seeds are uncorrelated") {
  ON_EACH_DEVICE();
  const std::pair<Tensor, Tensor> pair = randn2({samples}, {.seed = 3});
  CHECK(std::abs(mean_of(pair.first * pair.second)) < noise);
  CHECK(std::abs(mean_of(randn({samples}, {.seed = 3}) * randn({samples}, {.seed = 4}))) < noise);
}

TEST_CASE("randint favours no value") {
  ON_EACH_DEVICE();
  const Tensor small = randint(-1, 2, {samples}, {.seed = 5});
  for (const int value : {-1, 0, 1}) CHECK(std::abs(mean_of(small == value) - 1.0 / 3) < noise / 2);
  // Taking 64 random bits modulo the range would put three eighths of these in its first third.
  const int64_t third = int64_t{1} << 61;
  CHECK(std::abs(mean_of(randint(0, 3 * third, {samples}, {.seed = 6}) < third) - 1.0 / 3) < noise / 2);
  CHECK_THROWS_WITH(randint(0, 257, {}, {.dtype = u8}).item<int>(), mentions("[0, 257) does not fit u8"));
  CHECK_THROWS_WITH(randint(2, 2, {}).item<int>(), mentions("low < high"));
}

TEST_CASE("the generator draws anew until it is seeded again") {
  ON_EACH_DEVICE();
  const auto sample = jit([] { return rand({16}); });
  manual_seed(11);
  const Tensor first = sample();
  CHECK(differ(first, sample()));
  manual_seed(11);
  CHECK_EQUAL(rand({16}), first);

  const auto last_two = jit([] {
    return loop(2, Tensors{zeros({16}), zeros({16})},
                [](const Tensor&, const Tensors& carry) { return Tensors{carry[1], rand({16})}; });
  })();
  CHECK(differ(last_two[0], last_two[1]));
}

TEST_CASE("dropout's gradient sees the same draw") {
  ON_EACH_DEVICE();
  const Tensors both = jit([](const Tensor& x) {
    const Tensor y = checkpoint([](const Tensor& v) { return dropout(v, 0.25); })(x);
    return Tensors{y, grad(y, x)};
  })(ones({samples}));
  CHECK_CLOSE(both[0], both[1]);
  CHECK(std::abs(mean_of(both[0] == 0) - 0.25) < noise / 2);
  CHECK(std::abs(mean_of(both[0]) - 1) < noise);
  CHECK_EQUAL(dropout(ones({9}), 1), 0);
  CHECK_EQUAL(dropout(ones({9}), 0), 1);
}

TEST_CASE("permutations are bijections that shuffle agrees with") {
  ON_EACH_DEVICE();
  for (const int n : {0, 1, 2, 3, 64, 65, 1000}) {
    const Tensor table = permutation(n, {.seed = 5});
    std::vector<int64_t> values = table.to_vector<int64_t>();
    std::sort(values.begin(), values.end());
    CHECK(values == arange(n).to_vector<int64_t>());
    CHECK_EQUAL(shuffle(arange(n), n, {.seed = 5}), table);
  }
  CHECK(sum(permutation(1000, {.seed = 5}) == permutation(1000, {.seed = 6})).item<int>() < 12);
  CHECK_THROWS_WITH(shuffle(array({1, 5}), 5).to_vector<int>(), mentions("index 5"));
}

TEST_CASE("every order of three is about as likely") {
  std::map<std::vector<int>, int> counts;
  for (int seed = 0; seed < 600; ++seed) ++counts[permutation(3, {.seed = seed}).to_vector<int>()];
  REQUIRE(counts.size() == 6);
  for (const auto& entry : counts) CHECK(std::abs(entry.second - 100) < 45);
}

}  // namespace tfc::test
