// Schedules that only certain shapes reach, each at sizes that leave a partial tile.

#include "tests/compiler/programs.h"
#include "tfc/random.h"

namespace tfc::test {

TEST_CASE("many short rows are reduced in batches") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor rows = in[0][in[1]];
    return Tensors{sigmoid(sum(rows * rows, {.axis = 1})), argmax(rows, {.axis = 1}), rows + 1};
  };
  for (const int columns : {8, 17, 48, 131}) {
    CAPTURE(columns);
    launches_of_checked(program, {scrambled({41, columns}), arange(301) * 7 % 41});
  }
}

TEST_CASE("a row whose index is dropped reads as zeros, however long it is") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor rows = take(in[0], in[1], {.axis = 0, .mode = "drop"});
    return Tensors{sum(rows + 1, {.axis = 1})};
  };
  for (const DType dtype : {u8, f32, f64}) {
    for (const int columns : {48, 128, 256, 1031}) {
      CAPTURE(name_of(dtype), columns);
      launches_of_checked(program, {abs(scrambled({7, columns})).astype(dtype), (arange(301) % 5 - 1) * 3});
    }
  }
}

TEST_CASE("passes along a row share their maths functions") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const ReduceOptions along{.axis = 1, .keepdims = true};
    const Tensor wave = sin(in[0]), weight = exp(wave - max(wave, along));
    return Tensors{weight / sum(weight, along) + wave};
  };
  for (const int columns : {40, 1001}) CHECK(launches_of_checked(program, {scrambled({71, columns})}) == 1);
}

TEST_CASE("a small table stays in registers while vectors pass by") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    return Tensors{sqrt(sum(square(expand_dims(in[0], 1) - in[1]), {.axis = 2}))};
  };
  for (const int centres : {16, 61, 130}) {
    CAPTURE(centres);
    CHECK(launches_of_checked(program, {scrambled({133, 17}), scrambled({centres, 17})}) == 1);
  }
}

TEST_CASE("shifted and strided reads go in strips") {
  ON_COMPILED_DEVICES();
  const auto neighbours = [](const Tensors& in) {
    const Tensor padded = pad(in[0], {{0, 0}, {1, 1}, {1, 1}});
    return Tensors{padded[{slice(), slice(2), slice(1, -1)}] - 2 * padded[{slice(), slice(0, -2), slice(2)}]};
  };
  const auto planes = [](const Tensors& in) { return Tensors{transpose(in[0], {2, 0, 1}) * 2}; };
  const auto halved = [](const Tensors& in) {
    return Tensors{in[0][{slice(0, -1, 2), slice(0, -1, 2)}] + in[0][{slice(1, none, 2), slice(1, none, 2)}]};
  };
  CHECK(launches_of_checked(neighbours, {scrambled({3, 43, 37})}) == 1);
  CHECK(launches_of_checked(planes, {scrambled({43, 37, 3})}) == 1);
  CHECK(launches_of_checked(halved, {scrambled({87, 75, 3})}) == 1);
}

TEST_CASE("threads beside a narrow product read nothing that it overwrites") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{matmul(in[0], in[1]) + matmul(sin(in[0]), in[1])}; };
  for (const int columns : {2, 4})
    for (const int rows : {65, 130})
      launches_of_checked(program, {scrambled({2, rows, 65}), scrambled({2, 65, columns})});
}

TEST_CASE("threads without work read nothing that others overwrite") {
  ON_COMPILED_DEVICES();
  const auto lone_vector = [](const Tensors& in) {
    const Tensor drawn = rand(in[0].shape(), {.seed = 7});
    const Variable v = variable(drawn);
    v[slice(none, none, 2)] = 1;
    return Tensors{v + drawn};
  };
  const auto lone_strip = [](const Tensors& in) {
    return loop(3, Tensors{in[0], in[0]},
                [](const Tensor&, const Tensors& p) { return Tensors{p[1], p[0] + flip(p[1])}; });
  };
  launches_of_checked(lone_vector, {scrambled({5})});
  launches_of_checked(lone_strip, {scrambled({5, 1025})});
}

TEST_CASE("wide elements are not read where half of a mask is false") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor padded = pad(in[0], {{1, 1}, {1, 1}});
    const auto at = [&](int i, int j) { return padded[{slice(i, i + 5), slice(j, j + 5)}]; };
    return Tensors{at(0, 0) + at(0, 1) + at(0, 2) + at(1, 0) + at(1, 1) + at(1, 2)};
  };
  launches_of_checked(program, {scrambled({5, 5}).astype(f64)});
}

TEST_CASE("a transpose has whole tiles and partial ones") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{in[0] + transpose(in[1])}; };
  CHECK(launches_of_checked(program, {scrambled({259, 301}), scrambled({301, 259})}) == 1);
}

TEST_CASE("sums along both axes keep their operand's layout") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{cumsum(cumsum(in[0], {.axis = 1}), {.axis = 0})}; };
  CHECK(launches_of_checked(program, {scrambled({67, 131})}) == 2);
}

TEST_CASE("a scan of many values at once goes through several tiles") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const auto combine = [](const Tensors& a, const Tensors& b) {
      return Tensors{a[0] + b[0], maximum(a[1], b[1]), minimum(a[2], b[2]), a[3] * b[3], a[4] * b[3] + b[4]};
    };
    return scan(Tensors{in[0], in[0], in[0], 2 * in[0] + 1, in[0]}, {0, -9, 9, 1, 0}, combine, {.axis = 0});
  };
  launches_of_checked(program, {(arange(5003) * 7 % 11 - 5).astype(i32)});
}

TEST_CASE("a scatter adds whole rows that meet, at every width") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    return Tensors{scatter(in[0], in[1], in[2], {.op = "add", .mode = "drop"})};
  };
  for (const int width : {4, 6, 48}) {
    CAPTURE(width);
    launches_of_checked(program, {scrambled({301, width}), arange(1001) * 7 % 310, scrambled({1001, width})});
  }
}

TEST_CASE("a scatter in parts leaves untouched elements as they were") {
  ON_COMPILED_DEVICES();
  const Tensor result = jit([](const Tensor& x, const Tensor& values) {
    return scatter(x, arange(values.size(0)) % 3, values, {.op = "add"});
  })(full({5}, -0.0), ones({70002}));
  CHECK_EQUAL(result, array({23334.0, 23334.0, 23334.0, 0.0, 0.0}));
  CHECK(signbit(result[4]).item<bool>());
}

}  // namespace tfc::test
