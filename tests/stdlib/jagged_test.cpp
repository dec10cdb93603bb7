#include "tfc/jagged.h"

#include <cmath>

#include "tests/support/test.h"
#include "tfc/export.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

/// Rows [3, 1], [] and [2, 5, 5], with an entry before and after that belongs to none.
Jagged sample() { return jagged(array({99, 3, 1, 2, 5, 5, 99}, f32), array({1, 3, 3, 6}, i32)); }
/// The entries of a result of `sample()` that belong to a row.
Tensor in_rows(const Jagged& x) { return x.values[slice(1, 6)]; }

Tensor gradient_of(FunctionRef<Tensor(const Jagged&)> f) {
  const Jagged x = sample();
  return grad([&](const Tensor& values) { return f(x.with_values(values)); })(x.values);
}

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("padding cuts, fills, and has unpadding as its gradient") {
  ON_EACH_DEVICE();
  const Tensor values = array({1, 2, 3, 4}, f32);
  const Tensor offsets = array({0, 3, 4}, i32);
  const Tensor dense = array({{1, 2}, {4, 9}}, f32);
  CHECK_EQUAL(jagged_to_padded(values, offsets, 2, {.pad = 9}), dense);
  CHECK_EQUAL(padded_to_jagged(dense, offsets), array({1, 2, 0, 4}, f32));
  CHECK_EQUAL(padded_to_jagged(dense, offsets, {.total = 5}), array({1, 2, 0, 4, 0}, f32));
  CHECK_EQUAL(grad([&](const Tensor& v) { return jagged_to_padded(v, offsets, 2) * dense; })(values),
              array({1, 2, 0, 4}, f32));
  CHECK_EQUAL(grad([&](const Tensor& d) { return padded_to_jagged(d, offsets) * values; })(dense),
              array({{1, 2}, {4, 0}}, f32));
  CHECK_EQUAL(jagged_to_padded(zeros({0}), array({0, 0, 0}), 2, {.pad = 7}), full({2, 2}, 7.0));
  CHECK_EQUAL(inverse_offsets(array({1, 3, 3, 4}), {.total = 5}), array({-1, 0, 0, 2, 3}));
  CHECK_EQUAL(offsets_from_lengths(array({3, 0, 1}, i32)), array({0, 3, 3, 4}, i32));
}

TEST_CASE("integers are padded only with whole numbers") {
  ON_EACH_DEVICE();
  const auto padded = [](double pad) {
    return jagged_to_padded(array({7}), array({0, 1}), 2, {.pad = pad}).to_vector<int>();
  };
  CHECK(padded(-1.0) == std::vector{7, -1});
  CHECK_THROWS_WITH(padded(0.5), mentions("fraction"));
  CHECK_THROWS_WITH(padded(NAN), mentions("NaN"));
}

TEST_CASE("several levels pad and unpad") {
  ON_EACH_DEVICE();
  const Tensors levels{array({0, 2, 2, 3}), array({0, 1, 4, 6})};
  const Tensor dense = jagged_to_padded(arange(1, 7), levels, Shape{2, 2});
  CHECK_EQUAL(dense, array({{{1, 0}, {2, 3}}, {{0, 0}, {0, 0}}, {{5, 6}, {0, 0}}}));
  CHECK_EQUAL(padded_to_jagged(dense, levels), array({1, 2, 3, 0, 5, 6}));
}

TEST_CASE("bad offsets are an error that names the row") {
  ON_EACH_DEVICE();
  const auto pad_with = [](const Tensor& offsets) {
    return jagged_to_padded(ones({4}), offsets, 2).to_vector<float>();
  };
  CHECK_THROWS_WITH(pad_with(array({0, 3, 2, 4})), mentions("fall: row 1"));
  CHECK_THROWS_WITH(pad_with(array({-1, 3})), mentions("row 0 starts at -1"));
  CHECK_THROWS_WITH(pad_with(array({0, 3, 5})), mentions("row 1 ends at 5"));
  CHECK_THROWS_WITH(pad_with(zeros({0}, i64)), mentions("empty"));
  CHECK_THROWS_WITH(pad_with(zeros({2})), mentions("i32 or i64"));
  CHECK_THROWS_WITH(pad_with(zeros({2})), mentions("jagged_test.cpp"));
  const Jagged other = jagged(ones({7}), array({1, 3, 4, 6}));
  CHECK_THROWS_WITH((sample() + other).values.to_vector<float>(), mentions("differ in row 1"));
}

TEST_CASE("no function goes out of bounds on its way to reporting bad offsets") {
  ON_EACH_DEVICE();
  using Use = Tensor (*)(const Jagged&);
  const Use uses[] = {
      [](const Jagged& x) { return padded_to_jagged(ones({3, 2}), x.offsets, {.total = 4}); },
      [](const Jagged& x) { return grad(sum(softmax(x, {.axis = 1}) * x), x.values); },
      [](const Jagged& x) { return cumsum(x).values; },
      [](const Jagged& x) { return max(x * ones({3, 2}), {.axis = 1}); },
      [](const Jagged& x) { return select_rows(x, array({2, 1})).values; },
      [](const Jagged& x) { return mask_entries(x, x > 0).values; },
      [](const Jagged& x) { return embedding_bag(ones({2, 2}), x.values.astype(i64), x.offsets); },
      [](const Jagged& x) { return sort(x).values; },
  };
  for (const Use use : uses) {
    const auto compiled = jit([=](const Tensor& values, const Tensor& offsets) { return use({values, offsets}); });
    for (const Tensor& offsets : {array({0, 4, 1, 4}), array({-99999, 0, 1, 4}), array({0, 1, 2, INT64_MAX})})
      CHECK_THROWS_WITH(compiled(ones({4}), offsets).to_vector<float>(), mentions("offsets"));
  }
}

TEST_CASE("a padded result of more than 2^31 elements is right in its last row", "[.long]") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp) || on(Device::Kind::sim)) return;
  constexpr int rows = (1 << 15) + 1;
  const Tensor values = (reshape(arange(2 * rows * 64), {2 * rows, 64}) % 251).astype(u8);
  const Tensor padded = jagged_to_padded(values, arange(rows + 1, i32) * 2, 1024, {.pad = 255});
  CHECK_EQUAL((padded[{-1, slice(0, 2)}]), values[slice(-2)]);
  CHECK_EQUAL((padded[{-1, slice(2)}]), 255);
}

TEST_CASE("reductions along rows, and their gradients, skip entries outside all rows") {
  ON_EACH_DEVICE();
  const Jagged x = sample();
  CHECK_EQUAL(sum(x, {.axis = 1}), array({4, 0, 12}, f32));
  CHECK_EQUAL(mean(x, {.axis = 1, .keepdims = true}), reshape(array({2, 0, 4}, f32), {3, 1}));
  CHECK_EQUAL(max(x, {.axis = 1}), array({3, -INFINITY, 5}, f32));
  CHECK_EQUAL(min(x.astype(i8), {.axis = 1}), array({1, 127, 2}, i8));
  CHECK_CLOSE(mean(x), 3.2);
  CHECK_EQUAL(gradient_of([](const Jagged& v) { return sum(v, {.axis = 1}) * arange(1, 4); }),
              array({0, 1, 1, 3, 3, 3, 0}, f32));
  CHECK_EQUAL(gradient_of([](const Jagged& v) { return max(v, {.axis = 1}); }), array({0, 1, 0, 0, 0.5, 0.5, 0}, f32));
}

TEST_CASE("rows of very many entries are reduced whole, among short and empty ones") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp)) return;
  for (const int64_t features : {0, 2}) {
    const int64_t scale = features == 0 ? 8 : 1;
    const Tensor offsets = array({0, 3, 3, 20001, 20002, 45007, 45007}).astype(i64) * scale;
    const Tensor entries = arange(45007 * scale);
    // The entries count from 0, so those before offset n sum to n (n - 1) / 2.
    const Tensor sums_before = floor_divide(offsets * (offsets - 1), 2);
    const Tensor want = (sums_before[slice(1)] - sums_before[slice(0, -1)]).astype(f64);
    const Tensor values = features == 0 ? entries : stack({entries, entries}, {.axis = 1});
    const Tensor sums = sum(jagged(values, offsets), {.axis = 1}).astype(f64);
    CHECK_EQUAL(features == 0 ? sums : sums[{slice(), 1}], want);
  }
}

TEST_CASE("scans, softmax and sorts stay within rows") {
  ON_EACH_DEVICE();
  const Jagged x = sample();
  CHECK_EQUAL(in_rows(cumsum(x)), array({3, 4, 2, 7, 12}, f32));
  CHECK_EQUAL(in_rows(cumsum(x, {.reverse = true, .exclusive = true})), array({1, 0, 10, 5, 0}, f32));
  CHECK_EQUAL(gradient_of([](const Jagged& v) { return sum(cumsum(v)); }), array({0, 2, 1, 3, 2, 1, 0}, f32));
  CHECK_CLOSE(in_rows(softmax(x * 1000, {.axis = 1})), array({1, 0, 0, 0.5, 0.5}, f32));
  CHECK_CLOSE(gradient_of([](const Jagged& v) { return sum(softmax(v)); }), 0);
  CHECK_EQUAL(in_rows(sort(x)), array({1, 3, 2, 5, 5}, f32));
  CHECK_EQUAL(in_rows(argsort(x, {.descending = true})), array({0, 1, 1, 2, 0}));
}

TEST_CASE("a fused softmax and weighted sum agree with the separate steps") {
  ON_EACH_DEVICE();
  const Tensor offsets = array({1, 4, 4, 700, 2900, 2901});
  const auto pool = [](const Tensor& v, const Tensor& o, const Tensor& q) {
    const Jagged rows = jagged(v, o);
    return sum(rows * expand_dims(softmax(vecdot(rows, expand_dims(q, 1)), {.axis = 1}), 2), {.axis = 1});
  };
  const auto apart = [](const Tensor& v, const Tensor& o, const Tensor& q) {
    const Jagged rows = jagged(v, o);
    Jagged weights = softmax(vecdot(rows, expand_dims(q, 1)), {.axis = 1});
    weights.values = weights.values * 2;
    return sum(rows * expand_dims(weights, 2), {.axis = 1}) / 2;
  };
  manual_seed(0);
  for (const int features : {3, 20, 128}) {
    CAPTURE(features);
    const Tensor v = randn({2903, features}), q = randn({5, features}) * 0.3;
    CHECK_CLOSE(jit(pool)(v, offsets, q), apart(v, offsets, q), {1e-4, 1e-5});
    if (features > 20) continue;
    CHECK_CLOSE(grad([&](const Tensor& at) { return square(pool(v, offsets, at)); })(q),
                grad([&](const Tensor& at) { return square(apart(v, offsets, at)); })(q), {1e-3, 1e-4});
  }

  const auto weigh =
      jit([](const Jagged& scores, const Jagged& terms) { return sum(softmax(scores) * terms, {.axis = 1}); });
  const double inf = INFINITY, nan = NAN;
  const Tensor rows = array({0, 2, 4, 6, 8, 8});
  CHECK_CLOSE(weigh(jagged(array({-inf, 0.0, -inf, -inf, inf, 0.0, nan, 1.0}, f32), rows), jagged(arange(8), rows)),
              array({1.0, nan, nan, nan, 0.0}, f32));
}

TEST_CASE("dense operands broadcast over rows or along them") {
  ON_EACH_DEVICE();
  const Jagged x = sample();
  CHECK_EQUAL(in_rows(x * reshape(array({10, 20, 30}, f32), {3, 1})), array({30, 10, 60, 150, 150}, f32));
  CHECK_EQUAL(in_rows(x + reshape(arange(6), {3, 2})), array({3, 2, 6, 10, 5}, f32));
  CHECK_EQUAL(in_rows(arange(3) + x), array({3, 2, 2, 6, 7}, f32));
  CHECK_EQUAL(in_rows(maximum(-x, -2) + sample()), array({1, 0, 0, 3, 3}, f32));
  CHECK_CLOSE(mse_loss(x, spread(3, x)), 13.0 / 5);
  CHECK_EQUAL(in_rows(jit([](const Jagged& v) { return square(v); })(x)), array({9, 1, 4, 25, 25}, f32));
}

TEST_CASE("products agree with those of the padded tensors") {
  ON_EACH_DEVICE();
  const Tensor offsets = array({0, 4, 4, 5, 12});
  const Jagged a = jagged(randn({12, 3}, {.seed = 1}), offsets);
  const Jagged b = jagged(randn({12, 5}, {.seed = 2}), offsets);
  const Tensor matrices = randn({4, 3, 5}, {.seed = 3});
  const auto dense = [&](const Jagged& x) { return jagged_to_padded(x.values, offsets, 7); };
  const Tolerance rounding{1e-4, 1e-5};
  CHECK_CLOSE(dense(matmul(a, matrices)), matmul(dense(a), matrices), rounding);
  CHECK_CLOSE(dense(matmul(a, matrices[0])), matmul(dense(a), matrices[0]), rounding);
  CHECK_CLOSE(jagged_jagged_bmm(a, b), matmul(swapaxes(dense(a), 1, 2), dense(b)), rounding);
  CHECK_CLOSE(grad([&](const Tensor& m) { return sum(matmul(a, m) * b); })(matrices), jagged_jagged_bmm(a, b),
              rounding);
}

TEST_CASE("rows and entries can be selected") {
  ON_EACH_DEVICE();
  const Jagged x = sample();
  const auto check_rows = [](const Jagged& got, const Literal& values, const Literal& offsets) {
    CHECK_EQUAL(got.values, array(values, f32));
    CHECK_EQUAL(got.offsets, array(offsets, i32));
  };
  check_rows(select_rows(x, array({2, 1, 0, 0})), {2, 5, 5, 3, 1, 3, 1}, {0, 3, 3, 5, 7});
  check_rows(mask_rows(x, array({false, true, true})), {2, 5, 5}, {0, 0, 3});
  check_rows(slice_rows(x, 1, 1), {1, 5}, {0, 1, 1, 2});
  check_rows(mask_entries(x, x > 2), {3, 5, 5}, {0, 1, 1, 3});
}

TEST_CASE("cross_entropy ignores labels outside all rows") {
  ON_EACH_DEVICE();
  const Tensor offsets = array({0, 2});
  CHECK_CLOSE(cross_entropy(jagged(ones({3, 4}), offsets), jagged(array({0, 1, -1}), offsets)), log(full({}, 4.0)));
}

TEST_CASE("embedding_bag sums, averages and weighs") {
  ON_EACH_DEVICE();
  const Tensor table = array({{1, 10}, {2, 20}, {3, 30}}, f32);
  const Tensor indices = array({0, 2, 2});
  const Tensor offsets = array({0, 2, 2, 3});
  CHECK_EQUAL(embedding_bag(table, indices, offsets, {.mode = "mean"}), array({{2, 20}, {0, 0}, {3, 30}}, f32));
  const Tensor weights = array({1, 2, 4}, f32);
  CHECK_EQUAL(embedding_bag(table, indices, offsets, {.weights = weights}), array({{7, 70}, {0, 0}, {12, 120}}, f32));
  CHECK_EQUAL(grad([&](const Tensor& t) { return embedding_bag(t, indices, offsets, {.weights = weights}); })(table),
              array({{1, 1}, {0, 0}, {6, 6}}, f32));
}

TEST_CASE("a padded tensor between two jagged ones is never made") {
  const DeviceScope cpu("cpu");
  const Tensor values = ones({1000, 8});
  const Tensor offsets = arange(1001);
  const auto round_trip = jit([](const Tensor& v, const Tensor& o) {
    return padded_to_jagged(tanh(jagged_to_padded(v, o, 1024)), o, {.total = v.size(0)});
  });
  reset_peak_bytes();
  const int64_t before = counters().bytes_in_use;
  const Tensor result = round_trip(values, offsets);
  CHECK(counters().peak_bytes - before < (1 << 20));
  CHECK_CLOSE(result, std::tanh(1.0));
}

TEST_CASE("a sum whose total is data waits once, and then runs as one that is given its total") {
  const std::string target = GENERATE("cpu", "cuda");
  CAPTURE(target);
  const auto pooled = [](const Tensor& dense, const Tensor& offsets, const Dim& total) {
    return sum(Jagged(padded_to_jagged(dense, offsets, {.total = total}), offsets), {.axis = 1});
  };
  const auto read_total = [&](const Tensor& dense, const Tensor& offsets) { return pooled(dense, offsets, {}); };
  const Spec dense = spec(f32, {4096, 256, 32}), offsets = spec(i64, {4097});
  const Entry from_data = entry("from_data", read_total, {dense, offsets});
  const Entry given = entry("given", pooled, {dense, offsets, Spec{i64, {}, "total"}});
  const CompileOptions options{.target = target}, with_total{.target = target, .sizes = {{"total", 500000}}};

  const std::string kernels = explain(from_data, options);
  CHECK(occurrences(kernels, "waits for the device") == 1);
  // One more kernel finds the total.
  CHECK(occurrences(kernels, "  schedule ") <= occurrences(explain(given, with_total), "  schedule ") + 1);
  // A remainder would mean that each element's position is taken apart again, so that loads are no longer vectors.
  CHECK(occurrences(emit(from_data, "kernel", options), " rem(") == 0);
}

}  // namespace tfc::test
