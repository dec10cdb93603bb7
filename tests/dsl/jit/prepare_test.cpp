// `prepare` compiles a function in advance, so that no later call stalls to trace, plan or compile.

#include "tests/support/test.h"

namespace tfc::test {
namespace {

/// The traces, plans and compiles that `work` causes.
template <class F>
int64_t stalls_in(F work) {
  const Counters before = counters();
  work();
  const Counters after = counters();
  return (after.traces - before.traces) + (after.plans - before.plans) + (after.compiles - before.compiles);
}

/// Calls the compiled function, which must be ready for these arguments.
template <class F, class... Args>
Tensor without_stalls(const F& f, const Args&... arguments) {
  Tensor result;
  CHECK(stalls_in([&] { result = f(arguments...); }) == 0);
  return result;
}

}  // namespace

TEST_CASE("a prepared function is ready for its ranges, other sizes and other strides") {
  ON_EACH_DEVICE();
  const Tensor weights = sin(reshape(arange(24 * 8).astype(f32), {24, 8}));
  const auto plain = [&](const Tensor& x) { return cumsum(tanh(matmul(x, weights)), {.axis = 0}); };
  const auto f = jit(plain, {spec(f32, {"n", 24})});
  f.prepare({{"n", {1, 20}}});
  for (const int n : {1, 2, 4, 5, 16, 17, 20, 21, 0, 70}) {
    CAPTURE(n);
    const Tensor x = cos(reshape(arange(n * 24).astype(f32), {n, 24}));
    CHECK_CLOSE(without_stalls(f, x), plain(x), {1e-4, 1e-4});
  }
  if (!on(Device::Kind::cpu)) return;
  alignas(64) float columns[24 * 3];
  for (int i = 0; i < 24 * 3; ++i) columns[i] = static_cast<float>(i % 7);
  const Tensor strided = borrow(columns, f32, {3, 24}, {.strides = {1, 3}});
  CHECK_CLOSE(without_stalls(f, strided), plain(strided), {1e-4, 1e-4});
}

TEST_CASE("counters show a new Plan, also where no kernel is compiled") {
  const auto f = jit([](const Tensor& x) { return x * 3; });
  const Tensor few = ones({5}), many = ones({50000});
  f(few);
  const int64_t before = counters().plans;
  f(many);
  CHECK(counters().plans == before + 1);
}

TEST_CASE("prepare finds each path that a function's sizes decide") {
  ON_EACH_DEVICE();
  const auto f = jit(
      [](const Tensor& x, const Tensor& y) {
        if (static_value(minimum(x.size(0), 2)) < 2) return sum(x) - 1;
        return max(x[slice(1)] + y);
      },
      {spec(f32, {"n"}), spec(f32, {4})});
  f.prepare({{"n", {0, 5}}});
  const Tensor y = arange(4).astype(f32);
  CHECK_EQUAL(without_stalls(f, ones({0}), y), -1);
  CHECK_EQUAL(without_stalls(f, ones({1}), y), 0);
  CHECK_EQUAL(without_stalls(f, ones({2}), y), 4);  // The one entry broadcasts.
  CHECK_EQUAL(without_stalls(f, arange(5).astype(f32), y), 7);
  CHECK_THROWS_WITH(f(ones({3}), y), mentions("f32[2] and f32[4]"));
}

TEST_CASE("a prepared function lets a variable grow") {
  ON_EACH_DEVICE();
  const Variable cache = variable(zeros({0, 4}));
  const auto append = jit(
      [&](const Tensor& row) {
        cache.assign(concat({cache, row}));
        return max(cache) + sum(cache);
      },
      {spec(f32, {1, 4})});
  append.prepare({{"growing", {0, 20}}});
  CHECK(static_value(Tensor(cache).size(0)) == 0);
  const Tensor row = ones({1, 4});
  for (int length = 1; length <= 40; ++length) CHECK_EQUAL(without_stalls(append, row), 1 + 4 * length);
}

TEST_CASE("examples stand for arguments that have no spec") {
  const auto f = jit([](const Tensor& x, const Tensor& scale, bool negate) { return (negate ? -x : x) * scale; },
                     {spec(f32, {"n"}), std::nullopt});
  f.prepare({{"n", {1, 8}}}, Tensor(), 0.5, true);
  const Tensor x = ones({3});
  CHECK_EQUAL(without_stalls(f, x, 4.0, true), -4);
  CHECK(stalls_in([&] { CHECK_EQUAL(f(x, 4.0, false), 4); }) > 0);
}

TEST_CASE("prepare names what it cannot do") {
  const auto unrolled = jit([](const Tensor& x) { return x * static_value(x.size(0)); }, {spec(f32, {"n"})});
  CHECK_THROWS_WITH(unrolled.prepare({{"n", {1, 64}}}), mentions("reads the size 'n' while it is traced"));
  CHECK_THROWS_WITH(unrolled.prepare({{"m", {1, 64}}}), mentions("there is no size 'm'; the sizes are n"));
  CHECK_THROWS_WITH(unrolled.prepare({{"n", {5, 4}}}), mentions("the range of 'n' is empty"));
  unrolled.prepare({{"n", {7, 7}}});
  CHECK_EQUAL(without_stalls(unrolled, ones({7})), 7);
  CHECK_EQUAL(unrolled(ones({3})), 3);
}

TEST_CASE("each of many traces that pin a size is found again") {
  const DeviceScope scope("interp");
  const auto f = jit([](const Tensor& x, const Tensor& k) { return x * static_value(x.size(0)) + static_value(k); });
  std::vector<Tensor> inputs;
  for (int n = 2; n < 42; ++n) inputs.push_back(ones({n}));
  for (int round = 0; round < 2; ++round) {
    for (int n = 2; n < 42; ++n) {
      for (const int k : {-1, 3}) {
        const int64_t before = counters().traces;
        const Tensor result = f(inputs[n - 2], k);
        CHECK(counters().traces - before == (round == 0 ? 1 : 0));
        CHECK(result.to_vector<float>()[0] == n + k);
      }
    }
  }
}

}  // namespace tfc::test
