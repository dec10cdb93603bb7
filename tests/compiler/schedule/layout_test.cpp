// Schedules that only certain shapes reach, each at sizes that leave a partial tile.

#include <algorithm>

#include "tests/compiler/schedule/work.h"
#include "tfc/kernel.h"
#include "tfc/random.h"

namespace tfc::test {

TEST_CASE("many short rows are reduced in batches") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor rows = in[0][in[1]];
    return Tensors{sigmoid(sum(rows * rows, {.axis = 1})), argmax(rows, {.axis = 1}), rows + 1};
  };
  const ScheduleRule rule("row_batches, rows");
  for (const int columns : {8, 17, 48, 131}) {
    CAPTURE(columns);
    check_one_pass(program, {scrambled({41, columns}), arange(301) * 7 % 41},
                   on_cpu_or_gpu("row reduction: * rows at a time", "row reduction: *, 1 pass*"));
  }
}

TEST_CASE("a row whose index is dropped reads as zeros, however long it is") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("rows");
  const auto program = [](const Tensors& in) {
    const Tensor rows = take(in[0], in[1], {.axis = 0, .mode = "drop"});
    return Tensors{sum(rows + 1, {.axis = 1})};
  };
  for (const DType dtype : {u8, f32, f64}) {
    for (const int columns : {48, 128, 256, 1031}) {
      CAPTURE(name_of(dtype), columns);
      check_one_pass(program, {abs(scrambled({7, columns})).astype(dtype), (arange(301) % 5 - 1) * 3},
                     "*row reduction: *");
    }
  }
}

TEST_CASE("passes along a row share their maths functions") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("rows staged=0");
  const auto program = [](const Tensors& in) {
    const ReduceOptions along{.axis = 1, .keepdims = true};
    const Tensor wave = sin(in[0]), weight = exp(wave - max(wave, along));
    return Tensors{weight / sum(weight, along) + wave};
  };
  const char* schedule =
      on_cpu_or_gpu("row reduction: *, 3 passes, values kept between passes", "row reduction: *, 3 passes");
  for (const int columns : {40, 1001}) check_one_pass(program, {scrambled({71, columns})}, schedule);
}

TEST_CASE("a small table that every row reads stays in registers") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("columns runs_in_turn=16");
  const auto program = [](const Tensors& in) {
    return Tensors{sqrt(sum(square(expand_dims(in[0], 1) - in[1]), {.axis = 2}))};
  };
  for (const int centres : {16, 61, 130}) {
    CAPTURE(centres);
    check_one_pass(program, {scrambled({133, 17}), scrambled({centres, 17})}, "*, a table in registers");
  }
}

TEST_CASE("shifted and strided reads go in strips") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("strips rows=4, strips, pointwise by_rows=1");
  const auto neighbours = [](const Tensors& in) {
    const Tensor padded = pad(in[0], {{0, 0}, {1, 1}, {1, 1}});
    return Tensors{padded[{slice(), slice(2), slice(1, -1)}] - 2 * padded[{slice(), slice(0, -2), slice(2)}]};
  };
  const auto planes = [](const Tensors& in) { return Tensors{transpose(in[0], {2, 0, 1}) * 2}; };
  const auto halved = [](const Tensors& in) {
    return Tensors{in[0][{slice(0, -1, 2), slice(0, -1, 2)}] + in[0][{slice(1, none, 2), slice(1, none, 2)}]};
  };
  const int rows = 43;
  const char* schedule = on_cpu_or_gpu("pointwise: row by row", "pointwise: strips of * rows");
  check_one_pass(neighbours, {scrambled({3, rows, 37})}, schedule);
  check_one_pass(planes, {scrambled({rows, 37, 3})}, schedule);
  const Work work = run_checked(halved, {scrambled({2 * rows + 1, 75, 3})});
  CHECK_SCHEDULES(work, schedule);
  CHECK(work.launches == 1);
  CHECK(work.bytes < work.least_bytes);  // It skips part of its input.
}

TEST_CASE("the idle threads of a narrow product read nothing that it overwrites") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{matmul(in[0], in[1]) + matmul(sin(in[0]), in[1])}; };
  for (const int columns : {2, 4}) {
    for (const int rows : {65, 130}) {
      CAPTURE(rows, columns);
      const Work work = run_checked(program, {scrambled({2, rows, 65}), scrambled({2, 65, columns})});
      CHECK_SCHEDULES(work, "contraction: *", "contraction: *");
      CHECK(work.launches == 2);
      // Each kernel moves what one product needs, and the second also reads the first's result.
      CHECK(work.bytes == 2 * work.least_bytes + 2 * rows * columns * size_of(f32));
    }
  }
}

TEST_CASE("threads without work read nothing that others overwrite") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("strips rows=4, pointwise vector=4 unroll=1");
  const auto lone_vector = [](const Tensors& in) {
    const Tensor drawn = rand(in[0].shape(), {.seed = 7});
    const Variable v = variable(drawn);
    v[slice(none, none, 2)] = 1;
    return Tensors{v + drawn};
  };
  const auto lone_strip = [](const Tensors& in) {
    return loop(3, Tensors{in[0], in[0]},
                [](const Tensor&, const Tensors& p) { return Tensors{p[1], p[0] + flip(p[1], {.axis = 1})}; });
  };
  const Work vector_work = run_checked(lone_vector, {scrambled({5})});
  if (on(Device::Kind::cpu)) {
    // Whether the draw gets a kernel of its own depends on the width of the processor's vectors.
    CHECK(std::ranges::count(vector_work.schedules, "scatter: unique indices") == 1);
  } else {
    CHECK_SCHEDULES(vector_work, "pointwise: 4 elements a thread", "scatter: unique indices",
                    "pointwise: 4 elements a thread");
  }
  CHECK(vector_work.launches == std::ssize(vector_work.schedules));

  const Tensor x = scrambled({5, 1025});
  const Work strip_work = run_checked(lone_strip, {x});
  CHECK_SCHEDULES(strip_work, on_cpu_or_gpu("pointwise*", "pointwise: strips of * rows"));
  CHECK(strip_work.launches == 3);
  CHECK(strip_work.bytes == 3 * 3 * bytes_of({x}));  // Each round reads two carries and writes one.
}

TEST_CASE("wide elements are not read where half of a mask is false") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor padded = pad(in[0], {{1, 1}, {1, 1}});
    const auto at = [&](int i, int j) { return padded[{slice(i, i + 5), slice(j, j + 5)}]; };
    return Tensors{at(0, 0) + at(0, 1) + at(0, 2) + at(1, 0) + at(1, 1) + at(1, 2)};
  };
  check_one_pass(program, {scrambled({5, 5}).astype(f64)}, "pointwise*");
}

TEST_CASE("a transpose has whole tiles and partial ones") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("transpose");
  const auto program = [](const Tensors& in) { return Tensors{in[0] + transpose(in[1])}; };
  check_one_pass(program, {scrambled({259, 301}), scrambled({301, 259})}, "transpose");
}

TEST_CASE("a CPU splits an interleaved picture into planes a chunk at a time") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("pointwise by_rows=1, pointwise");
  const auto program = [](const Tensors& in) { return Tensors{transpose(in[0], {0, 3, 1, 2}) * 2}; };
  check_one_pass(program, {scrambled({2, 151, 163, 3})},
                 on_cpu_or_gpu("pointwise: a chunk of each row in turn", "pointwise*"));
}

TEST_CASE("sums along both axes keep their operand's layout") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{cumsum(cumsum(in[0], {.axis = 1}), {.axis = 0})}; };
  const ScheduleRule rule("subgroup_scan, thread_scan");
  const Work work = run_checked(program, {scrambled({67, 131})});
  CHECK_SCHEDULES(work, "scan: a subgroup a row", "scan: a thread a row");
  CHECK(work.launches == 2);
  CHECK(work.bytes == 2 * work.least_bytes);
}

TEST_CASE("a scan of many values at once goes through several tiles") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("tile_scan");
  const auto program = [](const Tensors& in) {
    const auto combine = [](const Tensors& a, const Tensors& b) {
      return Tensors{a[0] + b[0], maximum(a[1], b[1]), minimum(a[2], b[2]), a[3] * b[3], a[4] * b[3] + b[4]};
    };
    return scan(Tensors{in[0], in[0], in[0], 2 * in[0] + 1, in[0]}, {0, -9, 9, 1, 0}, combine, {.axis = 0});
  };
  const int length = on(Device::Kind::cpu) ? 70001 : 5003;
  check_one_pass(program, {(arange(length) * 7 % 11 - 5).astype(i32)},
                 on_cpu_or_gpu("scan: a chain of tiles", "scan: tiles that look back"));
}

TEST_CASE("a scatter adds whole rows whose indices collide, at every width") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    return Tensors{scatter(in[0], in[1], in[2], {.op = "add", .mode = "drop"})};
  };
  for (const int width : {4, 6, 48}) {
    CAPTURE(width);
    const Tensor index = arange(1001) * 7 % 310, values = scrambled({1001, width});
    const Work work = run_checked(program, {scrambled({301, width}), index, values});
    CHECK_SCHEDULES(work, on_cpu_or_gpu("scatter: in order", "scatter: atomics"));
    CHECK(work.launches == 1);
    CHECK(work.bytes == bytes_of({index}) + 2 * bytes_of({values}));  // Each value is read, and makes one update.
  }
}

TEST_CASE("a scatter in parts leaves untouched elements as they were") {
  ON_COMPILED_DEVICES();
  const auto program = jit([](const Tensor& x, const Tensor& values) {
    return scatter(x, arange(values.size(0)) % 3, values, {.op = "add"});
  });
  const Tensor start = full({5}, -0.0), values = ones({70002});
  Tensor result;
  const Work work = work_of([&] { result = program(start, values); });
  CHECK_SCHEDULES(work, on_cpu_or_gpu("scatter: a copy for each part", "scatter: a copy for each group"));
  CHECK(work.launches == 1);
  CHECK(work.bytes == 2 * bytes_of({values}));
  CHECK_EQUAL(result, array({23334.0, 23334.0, 23334.0, 0.0, 0.0}));
  CHECK(signbit(result[4]).item<bool>());
}

}  // namespace tfc::test
