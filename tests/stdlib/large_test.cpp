// Tensors of more than 2^31 elements, where an index of 32 bits would wrap. They need up to 40 GB.

#include "tests/support/test.h"
#include "tfc/tfc.h"

namespace tfc::test {
namespace {

constexpr int64_t period = 251, periods = 8600001, many = period * periods;
static_assert(many > INT32_MAX);

/// 0 to 250, over and over.
Tensor sawtooth() {
  return jit([](const Tensor& count) { return (arange(count) % period).astype(u8); })(Tensor(many));
}

/// How many elements differ from `want` of their position.
template <class Want>
Tensor mismatches(const Tensor& x, Want want) {
  return jit([&](const Tensor& got) { return sum(flatten(got) != want(arange(got.numel()))); })(x);
}

TEST_CASE("more than 2^31 elements go through each kind of kernel", "[.large]") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp) || on(Device::Kind::sim)) return;
  const Tensor x = sawtooth(), rows = reshape(x, {periods, period});
  CHECK_EQUAL(x[slice(-3)], array({248, 249, 250}));

  SECTION("pointwise") {
    CHECK_EQUAL(mismatches(x + 1, [](const Tensor& i) { return i % period + 1; }), 0);
    CHECK_EQUAL(mismatches(transpose(rows) + 1, [](const Tensor& i) { return floor_divide(i, periods) + 1; }), 0);
  }
  SECTION("reduction") {
    CHECK_EQUAL(sum(x), periods * 250 * 251 / 2);
    CHECK_EQUAL(sum(rows, {.axis = 0}), arange(period) * periods);
    CHECK_EQUAL(mismatches(sum(rows, {.axis = 1}), [](const Tensor&) { return 250 * 251 / 2; }), 0);
    CHECK_EQUAL(argmax(scatter(x, array({many - 5}), 255)), many - 5);
  }
  SECTION("gather") {
    const Tensor reversed = jit([](const Tensor& v) { return v[v.size(0) - 1 - arange(v.size(0))]; })(x);
    CHECK_EQUAL(mismatches(reversed, [](const Tensor& i) { return 250 - i % period; }), 0);
    CHECK_EQUAL(x[array({many - 2, int64_t{7}})], array({249, 7}));
  }
  SECTION("scan") {
    const auto sums = [](const Tensor& i) {
      return floor_divide(i, period) * (250 * 251 / 2) + floor_divide(i % period * (i % period + 1), 2);
    };
    CHECK_EQUAL(mismatches(cumsum(x), sums), 0);
  }
  SECTION("sort") {
    CHECK_EQUAL(mismatches(sort(x), [](const Tensor& i) { return floor_divide(i, periods); }), 0);
    CHECK_EQUAL(mismatches(sort(x.astype(i16) * 100), [](const Tensor& i) { return floor_divide(i, periods) * 100; }),
                0);
    const auto by_rows = [](const Tensor& i) { return floor_divide(i % (many / 3), periods / 3); };
    CHECK_EQUAL(mismatches(sort(reshape(x, {3, many / 3})), by_rows), 0);
  }
}

}  // namespace
}  // namespace tfc::test
