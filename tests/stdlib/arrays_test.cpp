// The C++ names of NumPy's functions. tests/cases/numpy.tfc covers their values, gradients and errors.

#include <cfloat>
#include <cmath>

#include "tests/support/test.h"
#include "tfc/tfc.h"

namespace tfc::test {

TEST_CASE("finfo, iinfo and can_cast agree with the C limits") {
  CHECK(finfo(f32).eps == FLT_EPSILON);
  CHECK(finfo(f32).max == FLT_MAX);
  CHECK(finfo(f64).min == -DBL_MAX);
  CHECK(finfo(f64).smallest_normal == DBL_MIN);
  CHECK(finfo(f16).max == 65504);
  CHECK(finfo(bf16).smallest_normal == FLT_MIN);
  CHECK(iinfo(i8).min == INT8_MIN);
  CHECK(iinfo(i64).max == INT64_MAX);
  CHECK(iinfo(u64).max == UINT64_MAX);
  CHECK(can_cast(i16, f32));
  CHECK_FALSE(can_cast(i32, f32));
  CHECK_FALSE(can_cast(u64, i64));
  CHECK(isdtype(u8, "integral"));
  CHECK_THROWS_WITH(finfo(i32), mentions("finfo needs a float dtype"));
}

TEST_CASE("functions with more keywords have their own names in C++") {
  ON_EACH_DEVICE();
  const Tensor m = array({{1, 2, 4}, {8, 16, 32}});
  CHECK_EQUAL(roll_axes(m, {1, -1}, {.axis = {0, 1}}), array({{16, 32, 8}, {2, 4, 1}}));
  CHECK_EQUAL(repeat_each(m, array({0, 2})), array({{8, 16, 32}, {8, 16, 32}}));
  CHECK_EQUAL(differences(m, {.n = 2, .prepend = 0}), array({{0, 1}, {0, 8}}));
  CHECK_EQUAL(vecdot_along(m, m, 0), array({65, 260, 1040}));
  CHECK_EQUAL(concat_flattened({m, 3}), array({1, 2, 4, 8, 16, 32, 3}));
  CHECK(move_axes(zeros({2, 3, 4}), {0, 1}, {2, 0}).sizes() == std::vector<int64_t>{3, 4, 2});
  CHECK_EQUAL(unique_with(array({NAN, 1.0F, NAN}), {.equal_nan = false}).counts, array({1, 1, 1}));
}

TEST_CASE("one trace of a median, a diagonal or a comparison serves all sizes") {
  ON_EACH_DEVICE();
  int traces = 0;
  const auto summarise = jit([&](const Tensor& a, const Tensor& b) {
    ++traces;
    return Tensors{median(a), trace(a, {.offset = 1}), array_equal(a, b)};
  });
  const auto grid = [](int rows, int columns) { return reshape(arange(rows * columns, f32), {rows, columns}); };
  CHECK_EQUAL(stack(summarise(grid(2, 3), grid(4, 5))), array({2.5, 6, 0}));
  CHECK_EQUAL(stack(summarise(grid(5, 3), grid(5, 3))), array({7, 6, 1}, f32));
  CHECK_EQUAL(stack(summarise(grid(2, 4), grid(3, 4))), array({3.5, 7, 0}));
  CHECK(traces == 1);
}

TEST_CASE("an error in a NumPy function names the caller's line") {
  CHECK_THROWS_WITH(dot(ones({2, 3}), ones({2})), mentions("arrays_test.cpp") && mentions("dot needs equal sizes"));
  CHECK_THROWS_WITH(vstack({ones({2}), ones({3})}), mentions("arrays_test.cpp") && mentions("vstack needs shapes"));
}

}  // namespace tfc::test
