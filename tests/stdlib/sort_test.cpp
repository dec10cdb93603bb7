#include "tfc/sort.h"

#include <cmath>

#include "tests/stdlib/sorting.h"
#include "tfc/diagnose.h"
#include "tfc/export.h"

namespace tfc::test {
namespace {

void check_radix(const Tensor& keys, const Tensor& order, const RadixSortOptions& options = {}) {
  const std::pair<Tensor, Tensor> sorted = radix_sort(keys, arange(keys.size(0), i32), options);
  CHECK_EQUAL(sorted.second, order.astype(i32));
  CHECK_EQUAL(bits_of(sorted.first), take(bits_of(keys), order));
  CHECK_EQUAL(bits_of(radix_sort(keys, options)), bits_of(sorted.first));
}

void check_bitonic(const Tensor& keys, const Tensor& order) {
  const std::pair<Tensor, Tensor> sorted = bitonic_sort(keys, arange(keys.size(0)));
  CHECK_EQUAL(sorted.first, take(keys, order));
  CHECK_EQUAL(bits_of(sorted.first), take(bits_of(keys), sorted.second));
  // This sort is not stable, so its indices need only be a permutation.
  CHECK_EQUAL(take(sorted.second, stable_order(sorted.second)), arange(keys.size(0)));
}

void check_both(DType dtype, int64_t n, Pattern pattern) {
  CAPTURE(name_of(dtype), n, static_cast<int>(pattern));
  const Tensor keys = make_keys(dtype, n, pattern);
  const Tensor order = stable_order(keys);
  check_radix(keys, order);
  if (!emulated() || n < 5000) check_bitonic(keys, order);
}

void check_rows(DType dtype, int64_t rows, int64_t length, bool descending) {
  CAPTURE(name_of(dtype), rows, length, descending);
  const Tensor keys = awkward_rows(dtype, rows, length);
  const Tensor order = stable_order(keys, descending);
  CHECK_EQUAL(argsort(keys, {.descending = descending}), order);
  CHECK_EQUAL(bits_of(sort(keys, {.descending = descending})), take_along_axis(bits_of(keys), order));
}

}  // namespace

TEST_CASE("both sorts agree with std::stable_sort for every dtype at short lengths") {
  ON_EACH_DEVICE();
  for (const DType dtype : all_dtypes) {
    if (emulated()) {
      check_both(dtype, 67, Pattern::random);
      continue;
    }
    for (int64_t n = 0; n <= 70; ++n)
      for (const Pattern pattern : patterns) check_both(dtype, n, pattern);
  }
  for (const int64_t n : {0, 1, 2, 33})
    for (const Pattern pattern : patterns) check_both(i16, n, pattern);
}

TEST_CASE("both sorts agree with std::stable_sort around their tile sizes") {
  ON_EACH_DEVICE();
  if (emulated()) {
    check_both(f16, 4097, Pattern::random);
    check_both(u8, 3 * 12288 + 1, Pattern::few_values);
    check_both(i16, 2 * 12288, Pattern::random);
    return;
  }
  for (const DType dtype : all_dtypes)
    for (const int64_t tile : {2048, 4096, 12288, 14336, 18432})
      for (const int64_t n : {tile - 1, tile, tile + 1})
        for (const Pattern pattern : patterns) check_both(dtype, n, pattern);
  for (const Pattern pattern : patterns) check_both(f32, (1 << 17) + 1, pattern);
  check_both(f32, (1 << 21) + 1, Pattern::random);
}

TEST_CASE("both sorts agree with std::stable_sort for every dtype at two million keys", "[.long]") {
  ON_EACH_DEVICE();
  if (emulated()) return;
  for (const DType dtype : all_dtypes) {
    DYNAMIC_SECTION(name_of(dtype)) {
      for (const Pattern pattern : patterns) check_both(dtype, (1 << 21) + 1, pattern);
    }
  }
}

TEST_CASE("radix_sort takes every digit width, and max_bits") {
  ON_EACH_DEVICE();
  for (const int bits : {1, 3, 6, 7, 11}) {
    CAPTURE(bits);
    const Tensor keys = make_keys(i16, emulated() ? 100 : 20000, Pattern::random);
    check_radix(keys, stable_order(keys), {.bits_per_pass = bits});
  }
  CHECK_EQUAL(radix_sort(array({0x12, 0x21, 0x02}, u32), {.max_bits = 4}), array({0x21, 0x12, 0x02}, u32));
  CHECK_THROWS_WITH(radix_sort(arange(3), {.bits_per_pass = 12}), mentions("1 to 11 bits"));
  CHECK_THROWS_WITH(radix_sort(arange(3), {.max_bits = 4}), mentions("unsigned"));
  CHECK_THROWS_WITH(radix_sort(arange(3), arange(4)), mentions("3 keys but 4 values"));
}

TEST_CASE("one trace sorts all lengths, with scratch memory of at most 1.25 times the keys") {
  ON_EACH_DEVICE();
  if (emulated()) return;
  const Tensor small = randn({100}, {.seed = 1});
  const Tensor large = randn({1 << 22}, {.seed = 1});
  radix_sort(small);
  synchronize();
  reset_peak_bytes();
  const Counters before = counters();
  const Tensor sorted = radix_sort(large);
  synchronize();
  CHECK(counters().traces == before.traces);
  const int64_t input_bytes = int64_t{4} << 22;
  const int64_t scratch = counters().peak_bytes - before.bytes_in_use - input_bytes;
  CHECK(scratch <= input_bytes + input_bytes / 4);
}

TEST_CASE("zeros tie, and descending keeps ties in order") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(argsort(array({0.0, -0.0, 0.0})), arange(3));
  CHECK_EQUAL(argsort(array({-5.5, -8, INFINITY, -INFINITY, -INFINITY, -NAN}, f16), {.descending = true}),
              array({5, 2, 0, 1, 3, 4}));
}

TEST_CASE("sorts work along any axis, on short rows and long") {
  ON_EACH_DEVICE();
  for (const int64_t n : {0, 5, 1000, 11265}) {
    CAPTURE(n);
    const Tensor x = reshape(make_keys(i8, 3 * n, Pattern::random), {n, 3});
    const Tensor order = argsort(x, {.axis = 0});
    for (int column = 0; column < 3; ++column)
      CHECK_EQUAL(order[{slice(), column}], stable_order(x[{slice(), column}]));
    CHECK_EQUAL(sort(x, {.axis = 0}), take_along_axis(x, order, {.axis = 0}));
  }
  CHECK_EQUAL(radix_sort(array({2, 1}, u8), array({{1, 2}, {3, 4}})).second, array({{3, 4}, {1, 2}}));
}

TEST_CASE("short rows are sorted stably and keep their bits, for every dtype") {
  ON_EACH_DEVICE();
  std::vector<DType> dtypes(std::begin(all_dtypes), std::end(all_dtypes));
  if (emulated()) dtypes = {f32, bf16, f64, i16};
  bool descending = false;
  for (const DType dtype : dtypes) {
    check_rows(dtype, 19, 70, descending);
    descending = !descending;
    if (!emulated()) check_rows(dtype, 19, 70, descending);
  }
  const Tensor keys = array({{0x12, 0x21, 0x02}, {0x13, 0x03, 0x22}}, u32);
  CHECK_EQUAL(radix_sort(keys, {.max_bits = 4}), array({{0x21, 0x12, 0x02}, {0x22, 0x13, 0x03}}, u32));
}

TEST_CASE("short rows are sorted however many threads share them") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;  // It would run the same kernels as `sim`.
  const auto check_keys = [](int64_t rows, int64_t length) {
    CAPTURE(rows, length);
    const Tensor keys = awkward_rows(f32, rows, length);
    CHECK_EQUAL(bits_of(sort(keys)), bits_of(take_along_axis(keys, stable_order(keys))));
  };
  // Each count of rows leaves a last group partly empty.
  for (const int64_t length : {3, 5, 16}) check_keys(259, length);
  for (const int64_t length : {17, 18, 34, 35, 100, 137, 256}) check_keys(4352 / length + 3, length);
  for (const int64_t length : {257, 2176, 2177, 4096}) check_keys(emulated() ? 3 : 17, length);
  for (const int64_t length : {4097, 5633, 11264}) check_keys(3, length);
  if (!emulated()) check_rows(bf16, 3, 11264, true);
}

TEST_CASE("a sort of short rows is one launch, with no scratch memory and no other algorithm compiled") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  const Tensor keys = awkward_rows(f32, 40, 130);
  const auto sort_rows = jit([](const Tensor& x) { return sort(x); });
  synchronize();
  reset_peak_bytes();
  const Counters before = counters();
  const Profile profile;
  const Tensor sorted = sort_rows(keys);
  synchronize();
  const Counters after = counters();
  CHECK_THAT(profile.report(), mentions(on(Device::Kind::cpu) ? "row_per_lane_sort" : "group_merge_sort"));
  CHECK(after.launches - before.launches == 1);
  CHECK(after.compiles - before.compiles <= 1);
  CHECK(after.peak_bytes == after.bytes_in_use);
  CHECK_EQUAL(bits_of(sorted), take_along_axis(bits_of(keys), stable_order(keys)));
}

TEST_CASE("a GPU sorts in its groups without waiting to learn their layout") {
  const Entry rows = entry("rows", [](const Tensor& x) { return sort(x); }, {spec(f32, {"rows", "length"})});
  const std::string kernels = explain(rows, {.target = "cuda:sm_75", .sizes = {{"rows", 100}, {"length", 8192}}});
  CHECK_THAT(kernels, mentions("group_merge_sort"));
  CHECK_THAT(kernels, !mentions("waits for the device"));
}

TEST_CASE("gradients follow the keys and values back") {
  ON_EACH_DEVICE();
  const Tensor x = array({3, 1, 2}, f32);
  const Tensor weights = array({10, 20, 30}, f32);
  const Tensor want = array({30, 10, 20}, f32);
  CHECK_EQUAL(grad([&](const Tensor& v) { return sort(v) * weights; })(x), want);
  CHECK_EQUAL(grad([&](const Tensor& v) { return bitonic_sort(x, v).second * weights; })(x), want);
}

TEST_CASE("unique finds the distinct values") {
  ON_EACH_DEVICE();
  const Tensor x = array({{4, 9, 4}, {7, 1, 9}}, u8);
  const Unique found = unique_all(x);
  CHECK_EQUAL(found.values, array({1, 4, 7, 9}, u8));
  CHECK_EQUAL(found.indices, array({4, 0, 3, 1}));
  CHECK_EQUAL(found.inverse_indices, array({{1, 3, 1}, {2, 0, 3}}));
  CHECK_EQUAL(found.counts, array({1, 2, 1, 2}));
  CHECK_EQUAL(unique(array({NAN, 1, -NAN, 1}, f16)), array({1, NAN}, f16));
  CHECK_EQUAL(unique(zeros({0}, u8)), zeros({0}, u8));
}

}  // namespace tfc::test
