#include <cmath>

#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("dtypes promote as in the Array API, and plain numbers take a tensor's") {
  const DeviceScope interp("interp");
  const auto sum_type = [](DType a, DType b) { return (ones({2}, a) + ones({}, b)).dtype(); };
  CHECK(sum_type(i8, i32) == i32);
  CHECK(sum_type(u8, i8) == i16);
  CHECK(sum_type(u32, i32) == i64);
  CHECK(sum_type(i64, f16) == f16);
  CHECK(sum_type(f16, bf16) == f32);
  CHECK(sum_type(f32, f64) == f64);
  CHECK(sum_type(bool_, u16) == u16);
  CHECK((ones({2}, i8) + 1).dtype() == i8);
  CHECK((ones({2}, i8) + 0.5).dtype() == f32);
  CHECK((ones({2}, bf16) * 0.5).dtype() == bf16);
  CHECK((ones({2}, i32) / 2).dtype() == f32);
  CHECK_THROWS_WITH(sum_type(u64, i8), mentions("u64"));
}

TEST_CASE("a plain number keeps 64 bits until it meets a tensor") {
  ON_EACH_DEVICE();
  const auto scaled = jit([](const Tensor& x, const Tensor& a, const Tensor& b) { return x * (a - b); });
  CHECK_EQUAL(scaled(ones({1}, f64), 0.1, 0.0), 0.1);
  CHECK_EQUAL(scaled(ones({1}, f32), 1e10 + 1, 1e10), 1);
  CHECK_EQUAL(array({44, 100}, u8) == 300, false);
  CHECK_EQUAL(array({-1}, i64) < array({1}, u64), true);
}

TEST_CASE("outer keeps a plain number's 64 bits") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(outer(0.1, ones({1}, f64)), full({1, 1}, 0.1, f64));
}

TEST_CASE("operands broadcast, and a mismatch names the line and both shapes") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(reshape(arange(2), {2, 1}) * 10 + arange(3), array({{0, 1, 2}, {10, 11, 12}}));
  CHECK((zeros({0, 1}) + zeros({3})).sizes() == std::vector<int64_t>{0, 3});
  CHECK_THROWS_WITH(ones({2}) + ones({3}), mentions("f32[2] and f32[3]"));
  CHECK_THROWS_WITH(ones({2}) + ones({3}), mentions("elementwise_test.cpp:" + std::to_string(__LINE__)));
  CHECK_THROWS_WITH(ones({2}) & 1, mentions("integers or bools"));
}

TEST_CASE("a conversion to a half rounds once") {
  ON_EACH_DEVICE();
  // Each value is just off a tie. Rounding to f32 first would put it on the tie, and then round it the wrong way.
  const double tiny = 0x1p-40;
  CHECK_EQUAL(array({1 + 0x1p-11 + tiny, -1 - 0x3p-11 + tiny, 0x1p-25 + 0x1p-60, 65520 - 0x1p-20}, f64).astype(f16),
              array({1 + 0x1p-10, -1 - 0x1p-10, 0x1p-24, 65504.0}, f64));
  CHECK_EQUAL(array({1 + 0x1p-8 + tiny, 1 + 0x3p-8 - tiny}, f64).astype(bf16), 1 + 0x1p-7);
  CHECK_EQUAL(array({1 + 0x1p-11 + tiny}, f16), 1 + 0x1p-10);
  CHECK_EQUAL(ones({2}, f16) * (1 + 0x1p-11 + tiny), 1 + 0x1p-10);
  for (const DType dtype : {i32, u32, i64, u64})
    CHECK_EQUAL(array({(1 << 30) + (1 << 22) + 1}, dtype).astype(bf16), (1 << 30) + (1 << 23));
}

TEST_CASE("integers wrap, floor, and never trap") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(array({127, -128}, i8) + array({1, -1}, i8), array({-128, 127}, i8));
  const Tensor a = array({7, -7, 7, -7, 5, INT32_MIN}, i32), b = array({2, 2, -2, -2, 0, -1}, i32);
  CHECK_EQUAL(floor_divide(a, b), array({3, -4, -4, 3, 0, INT32_MIN}, i32));
  CHECK_EQUAL(a % b, array({1, 1, -1, -1, 0, 0}, i32));
  CHECK_EQUAL(fmod(a, b), array({1, -1, 1, -1, 0, 0}, i32));
  CHECK_EQUAL(ceil_divide(a, b), array({4, -3, -3, 4, 0, INT32_MIN}, i32));
  CHECK_EQUAL(array({1, 1, 1}, i32) << array({30, 32, 200}, i32), array({1 << 30, 0, 0}, i32));
  CHECK_EQUAL(array({-8, -8, 8}, i16) >> array({1, 16, 16}, i16), array({-4, -1, 0}, i16));
  CHECK_EQUAL(pow(array({2, -1, 3}), array({10, -3, -1})), array({1024, -1, 0}));
  CHECK_EQUAL(mulhi(array({0xFFFFFFFFU}, u32), 16), 15);
  CHECK_EQUAL(popcount(array({-1, 5}, i8)), array({8, 2}));
  CHECK_EQUAL(clz(array({0, 1, 256}, u16)), array({16, 15, 7}));
  CHECK_EQUAL(reverse_bits(array({1, 6}, u8)), array({128, 96}));
}

TEST_CASE("floats saturate on their way to integers, and halves round after each op") {
  ON_EACH_DEVICE();
  const Tensor x = array({NAN, 1e30, -1e30, -1.9, 2.9}, f32);
  CHECK_EQUAL(x.astype(i32), array({0, INT32_MAX, INT32_MIN, -1, 2}, i32));
  CHECK_EQUAL(x.astype(u8), array({0, 255, 0, 0, 2}, u8));
  CHECK_EQUAL(jit([](const Tensor& v) { return v + 1 + 1; })(array({2048}, f16)), 2048);
  CHECK_EQUAL(jit([](const Tensor& v) { return v + 1 + 1; })(array({256}, bf16)), 256);
  CHECK_EQUAL(bitcast(array({1.0, -2.0}), u32), array({0x3F800000U, 0xC0000000U}, u32));
}

TEST_CASE("NaN, infinities and signed zeros pass through") {
  ON_EACH_DEVICE();
  const Tensor x = array({NAN, -INFINITY, -0.0, 2.5}, f32);
  CHECK_EQUAL(maximum(x, 1), array({NAN, 1, 1, 2.5}, f32));
  CHECK_EQUAL(minimum(1, x), array({NAN, -INFINITY, 0, 1}, f32));
  CHECK_EQUAL(clip(x, -1, 2), array({NAN, -1, 0, 2}, f32));
  CHECK_EQUAL(sign(x), array({NAN, -1, 0, 1}, f32));
  CHECK_EQUAL(signbit(sign(array({-0.0, 0.0}, f32))), false);
  CHECK_EQUAL(round(x), array({NAN, -INFINITY, 0, 2}, f32));
  CHECK_EQUAL(signbit(x)[slice(1)], array({true, true, false}));
  CHECK_EQUAL(isfinite(x), array({false, false, true, true}));
  CHECK_EQUAL(1 / x[2], -INFINITY);
  CHECK_EQUAL(sigmoid(array({-1000, 1000}, f32)), array({0, 1}, f32));
  CHECK_EQUAL(logaddexp(x[1], x[1]), -INFINITY);
  CHECK_EQUAL(array({-7.5, 7.5}) % array({2.0, -2.0}), array({0.5, -0.5}));
}

TEST_CASE("maths functions agree with the C library") {
  ON_EACH_DEVICE();
  using Pair = std::pair<Tensor (*)(const Operand&), double (*)(double)>;
  const Pair functions[] = {{tfc::sqrt, ::sqrt},   {tfc::cbrt, ::cbrt}, {tfc::exp, ::exp},     {tfc::exp2, ::exp2},
                            {tfc::expm1, ::expm1}, {tfc::log, ::log},   {tfc::log2, ::log2},   {tfc::log10, ::log10},
                            {tfc::log1p, ::log1p}, {tfc::sin, ::sin},   {tfc::cos, ::cos},     {tfc::tan, ::tan},
                            {tfc::asin, ::asin},   {tfc::acos, ::acos}, {tfc::atan, ::atan},   {tfc::sinh, ::sinh},
                            {tfc::cosh, ::cosh},   {tfc::tanh, ::tanh}, {tfc::asinh, ::asinh}, {tfc::acosh, ::acosh},
                            {tfc::atanh, ::atanh}, {tfc::erf, ::erf}};
  const std::vector<double> points{-2.5, -0.75, 0, 0.015625, 0.5, 1, 3, 20};
  std::vector<double> want;
  for (const Pair& function : functions)
    for (const double point : points) want.push_back(function.second(point));
  const auto all = jit([&](const Tensor& x) {
    Tensors results;
    for (const Pair& function : functions) results.push_back(function.first(x));
    return concat(results);
  });
  CHECK_CLOSE(all(array(points)), array(want), {1e-14, 0});
  CHECK_CLOSE(all(array(points).astype(f32)), array(want), {5e-7, 0});
}

TEST_CASE("tensors print as NumPy's do") {
  const DeviceScope interp("interp");
  CHECK(to_string(array({{1, -20}, {300, 4}})) == "[[  1 -20]\n [300   4]]");
  CHECK(to_string(array({true, false})) == "[ True False]");
  CHECK(to_string(array({0.5, 1.25})) == "[0.5  1.25]");
  CHECK(to_string(array({12.999999999, 1.5}, f64)) == "[13.   1.5]");
  CHECK(to_string(array({0.1 + 0.2, 1e-9}, f64)) == "[3.e-01 1.e-09]");
  CHECK_THAT(to_string(arange(5000)), mentions(" ... "));
  CHECK(describe(zeros({2, 0}, u8)) == "u8[2, 0]");
}

}  // namespace tfc::test
