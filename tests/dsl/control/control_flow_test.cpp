#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("variables and entries take compound assignments") {
  ON_EACH_DEVICE();
  const auto count = jit([](const Tensor& stop) -> Tensor {
    const Variable bins = variable(zeros({3}, i64));
    for_(2, stop, [&](const Tensor& i) { bins[i % 3] += i; });
    bins *= 2;
    return bins;
  });
  CHECK_EQUAL(count(7), array({18, 8, 14}));

  Tensor x = array({1, 2, 3});
  const Tensor before = x;
  x[1] += 5;
  x[1] -= x[0];
  CHECK_EQUAL(x, array({1, 6, 3}));
  CHECK_EQUAL(before, array({1, 2, 3}));
}

TEST_CASE("conditionals and loops over whole tensors follow their data") {
  ON_EACH_DEVICE();
  const auto choose = jit([](const Tensor& x) { return cond(sum(x) > 0, [&] { return x * 2; }, [&] { return -x; }); });
  CHECK_EQUAL(choose(array({1, 2})), array({2, 4}));
  CHECK_EQUAL(choose(array({1, -2})), array({-1, 2}));

  const auto fibonacci = jit([](const Tensor& n) {
    return loop(n, std::tuple{0, 1}, [](const Tensor&, const auto& p) {
      return std::tuple{std::get<1>(p), std::get<0>(p) + std::get<1>(p)};
    });
  });
  CHECK_EQUAL(std::get<0>(fibonacci(50)), 12586269025);
  CHECK_EQUAL(std::get<0>(fibonacci(-3)), 0);

  const auto halve = jit([](const Tensor& x, const Tensor& most) {
    return while_loop([](const Tensor& v) { return max(v) > 1; }, x, [](const Tensor& v) { return v / 2; }, {most});
  });
  CHECK_EQUAL(halve(array({8.0, 2.0}), 100), array({1.0, 0.25}));
  CHECK_EQUAL(halve(array({8.0, 2.0}), 1), array({4.0, 1.0}));
}

TEST_CASE("break and continue work on the host, over tensors and in threads") {
  ON_EACH_DEVICE();
  const auto odd_sum_below = [](const Tensor& limit) -> Tensor {
    const Variable total = variable(zeros({}, i64));
    for_(100, [&](const Tensor& i) {
      if_(i >= limit, [] { break_(); });
      if_(i % 2 == 0, [] { continue_(); });
      total.assign(total + i);
    });
    return total;
  };
  CHECK_EQUAL(odd_sum_below(8), 16);
  CHECK_EQUAL(jit(odd_sum_below)(full({}, 8)), 16);
  CHECK_EQUAL(tabulate({70}, odd_sum_below), square(floor_divide(arange(70), 2)));
}

TEST_CASE("a carry that only another carry needs is kept") {
  ON_EACH_DEVICE();
  const auto rounds = [](const Tensor& n) {
    return while_loop([](const Tensors& c) { return c[1] > 1; }, Tensors{zeros({}, i64), n},
                      [](const Tensors& c) { return Tensors{c[0] + 1, c[1] >> 1}; })[0];
  };
  CHECK_EQUAL(tabulate({5}, rounds), array({0, 0, 1, 1, 2}));
}

TEST_CASE("a loop is neither unrolled nor allocates in each round") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  const auto diffuse = jit([](const Tensor& x, const Tensor& n) {
    return loop(n, x, [](const Tensor&, const Tensor& v) { return (roll(v, 1) + roll(v, -1)) * 0.5; });
  });
  const Tensor x = ones({64});
  diffuse(x, 5000);
  reset_peak_bytes();
  const Counters before = counters();
  const Tensor result = diffuse(x, 5001);
  CHECK(counters().system_allocations == before.system_allocations);
  CHECK(counters().peak_bytes - before.bytes_in_use < 1 << 16);
  CHECK_EQUAL(result, 1);
}

TEST_CASE("a branch that is not taken raises nothing") {
  ON_EACH_DEVICE();
  const auto first_or_zero =
      jit([](const Tensor& x) { return cond(x.size(0) > 0, [&] { return x[0] + max(x); }, [] { return 0; }); });
  CHECK_EQUAL(first_or_zero(zeros({0})), 0);
  CHECK_EQUAL(first_or_zero(array({1.0, 5.0})), 6);
}

TEST_CASE("a loop must keep the type of what it carries") {
  const DeviceScope interp("interp");
  const auto run = [](FunctionRef<Tensor(const Tensor&, const Tensor&)> body) {
    return jit([&](const Tensor& x) { return loop(3, x, body); })(ones({2}));
  };
  CHECK_THROWS_WITH(run([](const Tensor&, const Tensor& v) { return v.astype(f64); }),
                    mentions("enters as f32[2] and leaves as f64[2]"));
  CHECK_THROWS_WITH(run([](const Tensor&, const Tensor& v) { return sum(v); }), mentions("control_flow_test.cpp"));
  CHECK_THROWS_WITH(break_(), mentions("needs a loop"));
}

TEST_CASE("tabulate's body may give tuples and rows, and it fuses with the ops around it") {
  ON_EACH_DEVICE();
  const Tensor x = reshape(arange(6), {2, 3});
  const auto [sums, rows] = tabulate({2}, [&](const Tensor& i) { return std::pair{sum(x[i]), x[i] * i}; });
  CHECK_EQUAL(sums, array({3, 12}));
  CHECK_EQUAL(rows, array({{0, 0, 0}, {3, 4, 5}}));

  const auto f = jit([](const Tensor& v) {
    const Tensor doubled = v * 2;
    return tabulate({v.size(1), v.size(0)}, [&](const Tensor& j, const Tensor& i) { return doubled[{i, j}]; }) + 1;
  });
  const int64_t before = counters().launches;
  const Tensor result = f(x);
  CHECK(counters().launches - before <= 1);
  CHECK_EQUAL(result, x.T() * 2 + 1);
}

TEST_CASE("foreach's launches do not grow with its members") {
  ON_EACH_DEVICE();
  Tensors members;
  for (int k = 0; k < 40; ++k) members.push_back(ones({k * 37 % 101, 3}));
  const auto f = jit([](const Tensors& list) {
    return foreach ({list},
                    [](const Tensors& member, const Tensor& k) { return Tensors{member[0] * k, sum(member[0])}; });
  });
  const int64_t before = counters().launches;
  const std::vector<Tensors> results = f(members);
  CHECK(counters().launches - before <= 3);
  for (int k = 0; k < 40; ++k) CHECK_EQUAL(results[0][k], members[k] * k);
  CHECK_EQUAL(results[1][0], arange(40) * 37 % 101 * 3);
}

TEST_CASE("foreach reduces more members than the status buffer has counters") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp) || on(Device::Kind::sim)) return;
  const auto totals = jit([](const Tensor& x) {
    return foreach ({Tensors(70'000, x)}, [](const Tensors& in, const Tensor&) { return Tensors{sum(in[0])}; })[0][0];
  });
  CHECK_EQUAL(totals(ones({3})), 3);
}

}  // namespace tfc::test
