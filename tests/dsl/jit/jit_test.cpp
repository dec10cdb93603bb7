#include <thread>

#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("one trace serves all sizes and numbers") {
  ON_EACH_DEVICE();
  int traces = 0;
  const auto f = jit([&](const Tensor& x, const Tensor& factor) {
    ++traces;
    return sum(x[slice(1)] * factor) + x.size(0);
  });
  for (const int n : {2, 3, 0, 17, 100, 5000}) CHECK_EQUAL(f(ones({n}), 0.5 * n), std::max(n - 1, 0) * 0.5 * n + n);
  CHECK(traces == 1);
  // Another dtype needs a new trace, and so does a size of 1, which broadcasts.
  f(ones({2}, f64), 1.0);
  f(ones({1}), 1.0);
  CHECK(traces == 3);
}

TEST_CASE("a derived size of 1 broadcasts, and sizes that must agree are checked at each call") {
  ON_EACH_DEVICE();
  const auto f = jit([](const Tensor& x, const Tensor& y) { return x[slice(1)] + y; });
  CHECK_EQUAL(f(arange(4), arange(3)), array({1, 3, 5}));
  CHECK_EQUAL(f(arange(2), arange(3)), array({1, 2, 3}));
  CHECK_THROWS_WITH(f(arange(3), arange(3)), mentions("i64[2] and i64[3]"));
  CHECK_EQUAL(f(arange(3), arange(2)), array({1, 3}));
}

TEST_CASE("a size divided by a size of 0 is 0, whatever came before") {
  ON_EACH_DEVICE();
  const auto divide = jit([](const Tensor& x, const Tensor& k) {
    const Dim n = x.size(0);
    return zeros({4}, i64) + stack({floor_divide(3 * n, n), (n + 5) % n, floor_divide(3 * k, k), (k + 1) % k});
  });
  CHECK_EQUAL(divide(ones({5}), 4), array({3, 0, 3, 1}));
  CHECK_EQUAL(divide(ones({7}), -2), array({3, 5, 3, -1}));
  CHECK_EQUAL(divide(ones({0}), 0), array({0, 0, 0, 0}));
}

TEST_CASE("arguments and results may be nested containers, and specs name what is wrong") {
  ON_EACH_DEVICE();
  using Named = std::map<std::string, Tensor>;
  const auto f = jit([](const Named& in, bool negate, const Tensor& count) {
    return std::tuple{Tensors{negate ? -in.at("x") : in.at("x")}, zeros({count})};
  });
  CHECK_EQUAL(std::get<0>(f(Named{{"x", ones({2})}}, true, 3))[0], -1);
  CHECK_EQUAL(std::get<0>(f(Named{{"x", ones({2})}}, false, 3))[0], 1);
  CHECK_EQUAL(std::get<1>(f(Named{{"x", ones({2})}}, false, 5)), zeros({5}));

  const auto g = jit([](const Tensor& x, const Tensor& w) { return sum(x, {.axis = 1}) * w; },
                     {spec(f32, {"n", 3}), spec(f32, {"n"})});
  CHECK_EQUAL(g(ones({2, 3}), ones({2})), 3);
  CHECK_THROWS_WITH(g(ones({2, 3}), ones({4})), mentions("argument 2 must be f32[n] with n = 2"));
}

TEST_CASE("captured tensors are frozen, and variables are not") {
  ON_EACH_DEVICE();
  Tensor step = ones({2});
  const Variable total = variable(zeros({2}));
  const auto add_step = jit([&] { total.assign(total + step); });
  add_step();
  const Tensor earlier = total.value();
  step = step * 100;
  add_step();
  CHECK_EQUAL(total.value(), 2);
  CHECK_EQUAL(earlier, 1);
  total.assign(zeros({3, 2})[{slice(), 0}]);
  CHECK_THROWS_WITH(add_step(), mentions("broadcast"));
  CHECK_THROWS_WITH(total.assign(zeros({2, 2})), mentions("keeps its dtype and rank"));
}

TEST_CASE("variables swap, grow, and read their old values while being written") {
  ON_EACH_DEVICE();
  const Variable a = variable(arange(5000)), b = variable(arange(5000) * 2), log = variable(zeros({0}, i64));
  const auto step = jit([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(roll(old, 1) + flip(b));
    log.assign(concat({log, old[slice(1, 2)]}));
  });
  step();
  CHECK_EQUAL(a.value(), arange(5000) * 2);
  CHECK_EQUAL(b.value(), roll(arange(5000), 1) + flip(arange(5000) * 2));
  step();
  step();
  CHECK_EQUAL(log.value(), array({1, 2, 9996}));
}

TEST_CASE("a failed check leaves variables as they were, and the next call works") {
  ON_EACH_DEVICE();
  const Variable weights = variable(zeros({3000}));
  const auto step = jit([&](const Tensor& at) {
    weights.assign(weights + 1);
    check(at != 7, "position {} is unlucky", {at});
    weights[at] = 100;
  });
  const auto run = [&](int at) {
    step(array({0, at}));
    synchronize();
  };
  CHECK_THROWS_WITH(run(7), mentions("position 7 is unlucky"));
  CHECK_THROWS_WITH(run(3000), mentions("index 3000"));
  CHECK_EQUAL(weights.value(), 0);
  run(1);
  CHECK_EQUAL(weights[slice(0, 3)], array({100, 100, 1}));
}

TEST_CASE("a failed check leaves a variable as it was, though the call would resize it") {
  ON_EACH_DEVICE();
  const Variable pool = variable(arange(3));
  const auto grow = jit([&](const Tensor& at) {
    pool[at] = 100;
    pool.assign(concat({pool, pool}));
    check(sum(at) != 1, "unlucky");
  });
  const auto run = [&](int at) {
    grow(array({0, at}));
    synchronize();
  };
  CHECK_THROWS_WITH(run(1), mentions("unlucky"));
  CHECK_THROWS_WITH(run(3), mentions("index 3"));
  CHECK_EQUAL(pool.value(), arange(3));
  run(2);
  CHECK_EQUAL(pool.value(), array({100, 1, 100, 100, 1, 100}));
}

TEST_CASE("a failed check leaves a variable as it was, though it comes after a read of the new value") {
  ON_EACH_DEVICE();
  const Variable table = variable(arange(3000));
  const Tensor other = arange(10);
  const std::function<Tensor(const Tensor&)> failures[] = {
      [&](const Tensor& at) {
        check(sum(table) < sum(at), "too much");
        return at;
      },
      [&](const Tensor& at) { return table[at]; },
      [&](const Tensor& at) { return where(at > 0, (table * 2)[at], 0); },
      [&](const Tensor& at) { return sum(table) + other[at]; },
      [&](const Tensor& at) {
        const Tensor totals = cumsum(table);
        check(at < 10, "too far");
        return totals;
      },
  };
  for (const auto& then : failures) {
    const auto step = jit([&](const Tensor& at) {
      table[1] = 100;
      return then(at);
    });
    const auto run = [&] {
      step(array({0, 5000}));
      synchronize();
    };
    CHECK_THROWS(run());
    CHECK_EQUAL(table.value(), arange(3000));
  }
}

TEST_CASE("reading back entries of a variable that were just written does not copy it") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  constexpr int n = 1 << 16;
  const Variable table = variable(zeros({n}));
  const auto step = jit([&](const Tensor& written, const Tensor& read) {
    table[written] = 1;
    return table[read];
  });
  const Tensor written = array({1, 2}), read = array({2, 3});
  step(written, read);
  reset_peak_bytes();
  const Counters before = counters();
  CHECK_EQUAL(step(written, read), array({1, 0}));
  CHECK(counters().peak_bytes - before.bytes_in_use < n);
}

TEST_CASE("updates and donated arguments need no second buffer") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  constexpr int n = 1 << 16;
  const Variable cell = variable(zeros({n}));
  Tensor x = zeros({n});
  const auto step = jit([&](const Tensor& v, const Tensor& at) {
    cell.assign(scatter(cell, at, 1, {.op = "add"}));
    return v + 1;
  });
  const Tensor at = array({1, 1});
  x = step(donate(std::move(x)), at);
  reset_peak_bytes();
  const Counters before = counters();
  x = step(donate(std::move(x)), at);
  CHECK(counters().peak_bytes - before.bytes_in_use < n);
  CHECK_EQUAL(x, 2);
  CHECK_EQUAL(cell[1], 4);
}

TEST_CASE("misuse of a trace is an error, after which tracing works again") {
  const DeviceScope interp("interp");
  Tensor leaked;
  const auto leaks = jit([&](const Tensor& x) {
    leaked = x + 1;
    return leaked;
  });
  leaks(ones({2}));
  CHECK_THROWS_WITH(leaked + 1, mentions("traced value"));
  CHECK_THROWS_WITH(jit([](const Tensor& x) { return x.item<float>(); })(ones({})), mentions("no data"));
  CHECK_THROWS_WITH(ones({2}) + ones({2}).to("sim"), mentions("interp and sim"));
  CHECK(!is_tracing());
  CHECK_EQUAL(leaks(ones({3})), 2);
}

TEST_CASE("producers fuse into a reduction with several outputs") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  const Tensor x = ones({64, 100});
  const auto normalize = jit([](const Tensor& v) {
    const Tensor weight = exp(v.T().T() - max(v, {.axis = 1, .keepdims = true}));
    const Tensor total = sum(weight, {.axis = 1, .keepdims = true});
    return std::pair{weight / total, log(total)};
  });
  const int64_t before = counters().launches;
  const auto results = normalize(x);
  CHECK(counters().launches - before == 1);
  CHECK_CLOSE(results.first, 0.01);
}

TEST_CASE("a long chain of ops neither overflows the stack nor loses one") {
  const DeviceScope interp("interp");
  const auto chain = [](Tensor x) {
    for (int i = 0; i < 50'000; ++i) x = x * 1 + 1;
    return x;
  };
  const auto [value, slope] = jit(value_and_grad(chain))(zeros({2}));
  CHECK_EQUAL(value, 50'000);
  CHECK_EQUAL(slope, 1);
}

TEST_CASE("many threads trace and call one function") {
  const DeviceScope cpu("cpu");
  const auto f = jit([](const Tensor& x) { return sum(x * 2); });
  std::vector<int> wrong(16);
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 16; ++t)
      threads.emplace_back([&, t] {
        for (int n = 1; n < 100'000; n = 3 * n + t)
          if (f(ones({n})).item<int>() != 2 * n) ++wrong[t];
      });
  }
  CHECK(wrong == std::vector<int>(16));
}

}  // namespace tfc::test
