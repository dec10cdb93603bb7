#include <algorithm>
#include <cmath>

#include "tests/compiler/schedule/work.h"
#include "tfc/kernel.h"
#include "tfc/nn.h"

namespace tfc::test {

TEST_CASE("passes along a row share one kernel") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor centred = in[0] - mean(in[0], {.axis = 1, .keepdims = true});
    return Tensors{softmax(centred), max(centred, {.axis = 1})};
  };
  for (const int columns : {5, 33, 700})
    check_one_pass(program, {scrambled({19, columns})}, "* reduction: *, 4 passes*");
}

TEST_CASE("passes along the rows of several tensors share the kernel that combines them") {
  ON_COMPILED_DEVICES();
  const auto divergence = [](const Tensors& in) {
    const Tensor p = log_softmax(in[0]), q = log_softmax(in[1]);
    return Tensors{sum(exp(p) * (p - q), {.axis = 1})};
  };
  const auto three = [](const Tensors& in) { return Tensors{softmax(in[0]) * softmax(in[1]) + softmax(in[2])}; };
  for (const int columns : {33, 700}) {
    CAPTURE(columns);
    const Tensor x = scrambled({301, columns});
    check_one_pass(divergence, {x, sin(3 * x)}, "* reduction: *");
    check_one_pass(three, {x, sin(3 * x), cos(5 * x)}, "* reduction: *");
  }
}

TEST_CASE("two kernels along the same rows stay apart if a third must run between them") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor totals = sum(in[0], {.axis = 1, .keepdims = true});
    const Tensor peaks = max(in[1] + cumsum(totals, {.axis = 0}), {.axis = 1, .keepdims = true});
    return Tensors{(in[1] - peaks) * totals};
  };
  const Tensor x = scrambled({301, 70});
  const Work work = run_checked(program, {x, sin(3 * x)});
  CHECK_SCHEDULES(work, "* reduction: *, 1 pass*", "*scan*", "* reduction: *, 2 passes*");
}

TEST_CASE("views, and work on a short axis, need no kernel of their own") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor moved = roll(flip(in[0], {.axis = 0}), 2, {.axis = 0});
    return Tensors{moved * rsqrt(sum(moved * moved, {.axis = 1, .keepdims = true}) + 1)};
  };
  check_one_pass(program, {scrambled({1001, 3})}, "pointwise*");
}

TEST_CASE("a sum over all pairs of points never stores the pairs") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor d = expand_dims(in[0], 0) - expand_dims(in[0], 1);
    return Tensors{sum(d * expand_dims(rsqrt(sum(d * d, {.axis = -1}) + 0.01), 2), {.axis = 1})};
  };
  check_one_pass(program, {scrambled({131, 3})}, "* reduction: *");
}

TEST_CASE("a product fuses the work that follows it as its epilogue") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{tanh(matmul(in[0].T(), in[1]) + in[2])}; };
  check_one_pass(program, {scrambled({37, 50}), scrambled({37, 70}), scrambled({70})}, "contraction: *");
}

TEST_CASE("costly work under a broadcast is done once") {
  ON_COMPILED_DEVICES();
  const Tensor x = scrambled({64});
  const auto program = jit([](const Tensor& v) {
    Tensor costly = v;
    for (int i = 0; i < 40; ++i) costly = sin(costly) + v;
    return sum(abs(expand_dims(costly, 0) - expand_dims(v, 1)), {.axis = 1});
  });
  const Work work = work_of([&] { program(x); });
  CHECK_SCHEDULES(work, "pointwise*", "* reduction: *");
  CHECK(work.launches == 2);
  // The first kernel reads x and writes `costly`. The second reads both and writes the sums.
  CHECK(work.bytes == 5 * bytes_of({x}));
}

TEST_CASE("sums down the columns join the kernel that goes along the rows") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor centred = in[0] - mean(in[0], {.axis = 1, .keepdims = true});
    return Tensors{centred, mean(centred * in[0], {.axis = 0}), max(centred, {.axis = 0})};
  };
  // It pays only if every processor gets many rows.
  const int rows = std::max(12007, 250 * target().processors + 7);
  for (const int columns : {96, 101}) {
    CAPTURE(columns);
    const Work work = run_checked(program, {scrambled({rows, columns})});
    CHECK_SCHEDULES(work, "row and column reduction: *, 2 passes*", "column totals", "pointwise*");
    CHECK(work.launches == 3);
    CHECK(work.bytes_by_kernel.at(0) == work.least_bytes);  // The others only finish the columns' totals.
  }
}

TEST_CASE("a reduction along the features runs inside the one that pools them") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor score = sum(in[0] * expand_dims(in[1], 1), {.axis = 2, .keepdims = true});
    return Tensors{sum(in[0] * tanh(score), {.axis = 1})};
  };
  for (const int features : {16, 33, 64, 100, 128, 300}) {
    CAPTURE(features);
    check_one_pass(program, {scrambled({5, 43, features}), scrambled({5, features})}, "*column reduction: *, 1 pass");
  }
}

TEST_CASE("many updates of few elements are all counted") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor bin = ((in[0] + 1) * 20).astype(i64);
    return Tensors{scatter(ones({50}, i32), bin, 1, {.op = "add"}), scatter(zeros({50}), bin, in[0], {.op = "add"}),
                   scatter(zeros({30}), bin, in[0], {.op = "min", .mode = "drop"})};
  };
  const Tensor x = scrambled({70001});
  const Work work = run_checked(program, {x});
  const char* in_copies = on_cpu_or_gpu("scatter: a copy for each part", "scatter: a copy for each group");
  CHECK_SCHEDULES(work, "pointwise*", in_copies, in_copies, "pointwise*", in_copies);
  CHECK(work.launches == 5);
  // Each scatter reads x and makes as many updates, with no buffer of bins. Two kernels fill the destinations.
  CHECK(work.bytes == 6 * bytes_of({x}) + (50 + 50 + 30) * size_of(f32));
}

TEST_CASE("a mask on positions becomes a range") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor k = arange(in[0].size(1)), row = expand_dims(arange(in[0].size(0)), 1);
    return Tensors{sum(where(k <= row, in[0], 0), {.axis = 1}),
                   max(where(k >= row - 3 && k < row + 2, in[0], -INFINITY), {.axis = 1})};
  };
  // The rows are long, since those of fewer than 128 elements keep their masks.
  const ScheduleRule rule(GENERATE("rows", "row_batches, rows"));
  for (const int rows : {70, 300}) {
    CAPTURE(rows);
    const Tensor x = scrambled({rows, 307});
    const Work work = run_checked(program, {x});
    CHECK_SCHEDULES(work, "*row reduction: *, over ranges", "*row reduction: *, over ranges");
    CHECK(work.launches == 2);
    CHECK(work.bytes == work.least_bytes + bytes_of({x}));
  }
}

TEST_CASE("carries that start equal are merged only while they stay so") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("round_by_round");
  const auto program = [](const Tensors& in) {
    return loop(9, Tensors(4, in[0]), [](const Tensor&, const Tensors& now) {
      return Tensors{now[0] * 0.5 + now[2], now[1] * 0.5 + now[3], now[2] - 1, now[3] + 1};
    });
  };
  const Tensor x = scrambled({70});
  const Work work = run_checked(program, {x});
  CHECK_SCHEDULES(work, "pointwise*");
  CHECK(work.launches == 9);
  CHECK(work.bytes == 9 * 2 * 4 * bytes_of({x}));  // Each round reads and writes four carries.
  const Tensors got = jit(program)(Tensors{x});
  CHECK_CLOSE(got[2], x - 9);
  CHECK_CLOSE(got[0] + got[1], x * (4 - 2.0 / 512), {1e-4, 1e-4});

  const auto in_equal_pairs = [](const Tensors& in) {
    return loop(9, Tensors(4, in[0]), [](const Tensor&, const Tensors& now) {
      return Tensors{now[0] * 0.5 + now[2], now[1] * 0.5 + now[3], now[2] - 1, now[3] - 1};
    });
  };
  CHECK(run_checked(in_equal_pairs, {x}).bytes == work.bytes / 2);
}

}  // namespace tfc::test
