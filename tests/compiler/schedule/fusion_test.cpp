#include "tests/compiler/programs.h"
#include "tfc/nn.h"

namespace tfc::test {

TEST_CASE("passes along a row share one kernel") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor centred = in[0] - mean(in[0], {.axis = 1, .keepdims = true});
    return Tensors{softmax(centred), max(centred, {.axis = 1})};
  };
  for (const int columns : {5, 33, 700}) CHECK(launches_of_checked(program, {scrambled({19, columns})}) == 1);
}

TEST_CASE("views, and work on a short axis, need no kernel of their own") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor moved = roll(flip(in[0], {.axis = 0}), 2, {.axis = 0});
    return Tensors{moved * rsqrt(sum(moved * moved, {.axis = 1, .keepdims = true}) + 1)};
  };
  CHECK(launches_of_checked(program, {scrambled({1001, 3})}) == 1);
}

TEST_CASE("all pairs are never stored") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor d = expand_dims(in[0], 0) - expand_dims(in[0], 1);
    return Tensors{sum(d * expand_dims(rsqrt(sum(d * d, {.axis = -1}) + 0.01), 2), {.axis = 1})};
  };
  CHECK(launches_of_checked(program, {scrambled({131, 3})}) == 1);
}

TEST_CASE("a product takes in the work that follows it") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{tanh(matmul(in[0].T(), in[1]) + in[2])}; };
  CHECK(launches_of_checked(program, {scrambled({37, 50}), scrambled({37, 70}), scrambled({70})}) == 1);
}

TEST_CASE("costly work under a broadcast is done once") {
  ON_COMPILED_DEVICES();
  const Tensor x = scrambled({64});
  const auto program = jit([](const Tensor& v) {
    Tensor costly = v;
    for (int i = 0; i < 40; ++i) costly = sin(costly) + v;
    return sum(abs(expand_dims(costly, 0) - expand_dims(v, 1)), {.axis = 1});
  });
  const int64_t before = counters().launches;
  program(x);
  CHECK(counters().launches - before == 2);
}

TEST_CASE("sums down the columns join the kernel that goes along the rows") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor centred = in[0] - mean(in[0], {.axis = 1, .keepdims = true});
    return Tensors{centred, mean(centred * in[0], {.axis = 0}), max(centred, {.axis = 0})};
  };
  const int rows = on(Device::Kind::cpu) ? 6007 : 12007;
  for (const int columns : {96, 101}) CHECK(launches_of_checked(program, {scrambled({rows, columns})}) <= 3);
}

TEST_CASE("a reduction along the features runs inside the one that pools them") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor score = sum(in[0] * expand_dims(in[1], 1), {.axis = 2, .keepdims = true});
    return Tensors{sum(in[0] * tanh(score), {.axis = 1})};
  };
  for (const int features : {16, 33, 64, 100, 128, 300}) {
    CAPTURE(features);
    CHECK(launches_of_checked(program, {scrambled({5, 43, features}), scrambled({5, features})}) == 1);
  }
}

TEST_CASE("many updates of few elements are all counted") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor bin = ((in[0] + 1) * 20).astype(i64);
    return Tensors{scatter(ones({50}, i32), bin, 1, {.op = "add"}), scatter(zeros({50}), bin, in[0], {.op = "add"}),
                   scatter(zeros({30}), bin, in[0], {.op = "min", .mode = "drop"})};
  };
  launches_of_checked(program, {scrambled({70001})});
}

TEST_CASE("a mask on positions becomes a range") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor k = arange(in[0].size(1)), row = expand_dims(arange(in[0].size(0)), 1);
    return Tensors{sum(where(k <= row, in[0], 0), {.axis = 1}),
                   max(where(k >= row - 3 && k < row + 2, in[0], -9), {.axis = 1})};
  };
  launches_of_checked(program, {scrambled({70, 53})});
}

TEST_CASE("carries that start equal are merged only while they stay so") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    return loop(9, Tensors(4, in[0]), [](const Tensor&, const Tensors& now) {
      return Tensors{now[0] * 0.5 + now[2], now[1] * 0.5 + now[3], now[2] - 1, now[3] + 1};
    });
  };
  const Tensor x = scrambled({7});
  launches_of_checked(program, {x});
  const Tensors got = jit(program)(Tensors{x});
  CHECK_CLOSE(got[2], x - 9);
  CHECK_CLOSE(got[0] + got[1], x * (4 - 2.0 / 512), {1e-4, 1e-4});
}

}  // namespace tfc::test
