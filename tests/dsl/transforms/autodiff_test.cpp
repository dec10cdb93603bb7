// The fuzzer compares the gradients of random programs with finite differences. These are the cases that it cannot
// judge: kinks, ties, and what is refused.

#include <cmath>

#include "tests/support/test.h"

namespace tfc::test {
namespace {

#define CHECK_GRADIENT(expression, at, ...) \
  CHECK_CLOSE(grad([](const Tensor& x) -> Tensor { return expression; })(at), array(__VA_ARGS__, f32))

Tensor power(const Tensor& x, const Tensor& n) {
  return loop(n, ones_like(x), [&](const Tensor&, const Tensor& y) { return y * x; });
}

}  // namespace

TEST_CASE("gradients at kinks and ties take their documented values") {
  ON_EACH_DEVICE();
  const Tensor at = array({-1, 0, 2, 2}, f32);
  CHECK_GRADIENT(abs(x), at, {-1, 0, 1, 1});
  CHECK_GRADIENT(max(x), at, {0, 0, 0.5, 0.5});
  CHECK_GRADIENT(maximum(x, 0), at, {0, 0.5, 1, 1});
  CHECK_GRADIENT(clip(x, 0, 2), at, {0, 1, 1, 1});
  CHECK_GRADIENT(norm(x * 0), at, {0, 0, 0, 0});
  CHECK_GRADIENT(prod(x), at, {0, -4, 0, 0});
  CHECK_GRADIENT(cumprod(x), at, {1, -7, 0, 0});
  CHECK_GRADIENT(where(x > 0, log(x), x), at, {1, 1, 0.5, 0.5});
  CHECK_GRADIENT(floor(x) + stop_gradient(x) * x, at, {-1, 0, 2, 2});
  CHECK_GRADIENT(x[array({3, 3, 0})], at, {1, 0, 0, 2});
  CHECK_GRADIENT(scatter(x, array({0, 0}), x[slice(2)], {.op = "max"}), at, {0, 1, 1.5, 1.5});
  CHECK_GRADIENT(ones_like(x), at, {0, 0, 0, 0});
}

TEST_CASE("more ties than a half can count share a scatter's gradient evenly") {
  ON_EACH_DEVICE();
  const auto best = [](const Tensor& x) -> Tensor {
    return scatter(zeros({1}, bf16), zeros({1024}, i64), x, {.op = "max"});
  };
  CHECK_EQUAL(grad(best)(ones({1024}, bf16)), ones({1024}, bf16) / 1024);
}

TEST_CASE("derivatives keep their precision far from 1") {
  ON_EACH_DEVICE();
  const Tensor far = array({1e-30, 1e25}, f32);
  CHECK_CLOSE(grad([&](const Tensor& x) -> Tensor { return atan2(x, far); })(far), 0.5 / far, {1e-5, 0});
  CHECK_CLOSE(grad([](const Tensor& x) -> Tensor { return expm1(x); })(full({}, -20.0)), std::exp(-20), {1e-5, 0});
}

TEST_CASE("gradients go to any order, also where the first is zero") {
  ON_EACH_DEVICE();
  CHECK_GRADIENT(grad(grad([](const Tensor& v) { return sin(v); }))(x), array({0.0, 1.0}), {-1.0, -std::cos(1.0)});
  CHECK_GRADIENT(grad([](const Tensor& v) { return square(exp(v) - 1); })(x), zeros({2}), {2, 2});
  CHECK_GRADIENT(grad([](const Tensor& v) { return power(v, 4); })(x), array({1.0, 2.0}), {12, 48});
}

TEST_CASE("a gradient may be asked for any traced value") {
  ON_EACH_DEVICE();
  const Tensors found = jit([](const Tensor& x) {
    const Tensor a = x * 2, b = x * 2;
    return grad(a * 3 + b * 5, Tensors{a, b, x});
  })(ones({}));
  CHECK_EQUAL(stack(found), array({3, 5, 16}));
  CHECK_THROWS_WITH(grad(ones({}), ones({})), mentions("inside `jit`"));
  CHECK_THROWS_WITH(grad([](const Tensor& x) { return x; })(arange(2)), mentions("needs floats"));
}

TEST_CASE("gradients pass through conditionals, loops and tabulate") {
  ON_EACH_DEVICE();
  const Tensor at = array({3, 0.5}, f32);
  CHECK_GRADIENT(cond(x[0] > 0, [&] { return x * x; }, [&] { return sqrt(-x); }), at, {6, 1});
  CHECK_GRADIENT(power(x, 3), at, {27, 0.75});
  CHECK_GRADIENT(while_loop([](const Tensor& y) { return y[0] < 50; }, x, [](const Tensor& y) { return y * y; }), at,
                 {108, 0.5});
  const auto double_until_ten = [](const Tensor& x, const WhileOptions& options) {
    return tabulate({x.size(0)}, [&](const Tensor& i) {
      return while_loop([](const Tensor& y) { return y < 10; }, x[i], [](const Tensor& y) { return y * 2; }, options);
    });
  };
  CHECK_EQUAL(grad([&](const Tensor& x) { return double_until_ten(x, {.max_steps = 8}); })(at), array({4, 32}));
  CHECK_EQUAL(grad([&](const Tensor& x) { return double_until_ten(x, {}); })(at), array({4, 32}));
}

TEST_CASE("the gradient of a long loop takes no more kernels than that of a short one") {
  ON_EACH_DEVICE();
  const auto kernels_for = [](int steps) {
    const Tensor x = ones({steps});
    const int64_t before = counters().compiles;
    const Tensor slope = jit(grad([=](const Tensor& v) { return power(v, steps); }))(x);
    const int64_t compiled = counters().compiles - before;
    CHECK_EQUAL(slope, steps);
    return compiled;
  };
  if (on(Device::Kind::cpu)) CHECK(kernels_for(1000) <= 6);
  CHECK(kernels_for(10) <= 6);
}

TEST_CASE("jvp, vjp, vmap and checkpoint give known values") {
  ON_EACH_DEVICE();
  const Tensor m = array({{1, 2}, {3, 4}}, f32), x = array({1, 2}, f32), direction = array({1, 10}, f32);
  const auto f = [&](const Tensor& v) { return matmul(m, v * v); };
  CHECK_EQUAL(jvp(f, x, direction).first, array({9, 19}));
  CHECK_EQUAL(jvp(f, x, direction).second, array({82, 166}));
  CHECK_EQUAL(vjp(f, x, direction).second, array({62, 168}));
  CHECK_EQUAL(vmap(f, {.in_axes = {1}, .out_axis = 1})(m), matmul(m, m * m));
  CHECK_EQUAL(vmap(grad(f))(m), m * array({8, 12}));
  CHECK_EQUAL(vmap(power, {.in_axes = {std::nullopt, 0}})(x, array({0, 3})), array({{1, 1}, {1, 8}}));
  CHECK_EQUAL(grad(checkpoint(f))(x), array({8, 24}));
}

TEST_CASE("a kernel has only the gradient that it is given") {
  ON_EACH_DEVICE();
  const auto triple = [](const Tensor& x) -> Tensor {
    const Variable out = variable(empty_like(x));
    kernel(x.size(0), 1, [&](const Thread& t) { out[t.group] = 3 * x[t.group]; }, {.name = "triple"});
    return out;
  };
  CHECK_THROWS_WITH(grad(triple)(ones({2})), mentions("\"triple\" has no gradient"));
  const auto with_rule =
      custom_grad(triple, [](const Tensors&, const Tensors&, const Tensors& g) { return Tensors{3 * g[0]}; });
  CHECK_EQUAL(grad([&](const Tensor& x) { return square(with_rule(x)); })(array({1.0, 2.0})), array({18, 36}));
  CHECK_EQUAL(grad(vmap(with_rule))(ones({2, 3})), 3);
}

}  // namespace tfc::test
