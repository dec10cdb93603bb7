#include <algorithm>

#include "tests/support/test.h"

namespace tfc::test {
namespace {

Tensor table() { return reshape(arange(6), {2, 3}); }

/// Views change strides outside `jit` and indices inside, so each is tried both ways.
void check_view(FunctionRef<Tensor(const Tensor&)> view, const Literal& want, int line = __builtin_LINE()) {
  CAPTURE(line);
  CHECK_EQUAL(view(table()), array(want));
  CHECK_EQUAL(jit(view)(table()), array(want));
}
#define CHECK_VIEW(expression, ...) check_view([](const Tensor& x) -> Tensor { return expression; }, __VA_ARGS__)

}  // namespace

TEST_CASE("tensors are created as NumPy creates them") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(arange(7, 0, -3), array({7, 4, 1}));
  CHECK_EQUAL(arange(0, 1, 0.25), array({0.0, 0.25, 0.5, 0.75}));
  CHECK(arange(3, 1).sizes() == std::vector<int64_t>{0});
  CHECK_EQUAL(linspace(0, 1, 5), array({0.0, 0.25, 0.5, 0.75, 1.0}));
  CHECK_EQUAL(linspace(0, 1, 2, {.endpoint = false}), array({0.0, 0.5}));
  CHECK_EQUAL(eye(2, {.columns = 3, .k = 1}), array({{0, 1, 0}, {0, 0, 1}}, f32));
  CHECK_EQUAL(full_like(table(), 7), full({2, 3}, 7));
  CHECK(empty_like(table(), f16).dtype() == f16);
  CHECK_EQUAL(indices(2, 3)[0] * 3 + indices(2, 3)[1], table());
  CHECK_THROWS_WITH(zeros({-1}), mentions("negative"));
  CHECK_THROWS_WITH(array({{1, 2}, {3, 4, 5}}), mentions("rows of one shape"));
  CHECK_THROWS_WITH(array({300}, u8), mentions("300 does not fit u8"));
}

TEST_CASE("each view gives NumPy's elements, with and without jit") {
  ON_EACH_DEVICE();
  CHECK_VIEW(x.T(), {{0, 3}, {1, 4}, {2, 5}});
  CHECK_VIEW(reshape(x.T(), {-1}), {0, 3, 1, 4, 2, 5});
  CHECK_VIEW(flip(x, {.axis = 1}), {{2, 1, 0}, {5, 4, 3}});
  CHECK_VIEW(roll(x, -1), {{1, 2, 3}, {4, 5, 0}});
  CHECK_VIEW(roll(x, 4, {.axis = 1}), {{2, 0, 1}, {5, 3, 4}});
  CHECK_VIEW(broadcast_to(x[1], {2, 3}), {{3, 4, 5}, {3, 4, 5}});
  CHECK_VIEW(tile(x[0], {2}), {0, 1, 2, 0, 1, 2});
  CHECK_VIEW(repeat(x[0], 2), {0, 0, 1, 1, 2, 2});
  CHECK_VIEW(split_dim(flatten(x), 4), {{0, 1, 2, 3}, {4, 5, 0, 0}});
  CHECK_VIEW(merge_dim(x, 1, 4), {0, 1, 2, 3});
  CHECK_VIEW(concat({x, x[slice(1)]}), {{0, 1, 2}, {3, 4, 5}, {3, 4, 5}});
  CHECK_VIEW(stack({x[0], x[1]}, {.axis = 1}), {{0, 3}, {1, 4}, {2, 5}});
  CHECK_VIEW(triu(x, 1), {{0, 1, 2}, {0, 0, 5}});
  CHECK_THROWS_WITH(reshape(table(), {4, -1}), mentions("same number of elements"));
  CHECK_THROWS_WITH(concat({table(), table().T()}), mentions("differ only on axis 0"));
}

TEST_CASE("pad has NumPy's modes") {
  ON_EACH_DEVICE();
  CHECK_VIEW(pad(x[0], {{1, 2}}, {.value = 9}), {9, 0, 1, 2, 9, 9});
  CHECK_VIEW(pad(x[0], {{1, 4}}, {.mode = "edge"}), {0, 0, 1, 2, 2, 2, 2, 2});
  CHECK_VIEW(pad(x[0], {{1, 4}}, {.mode = "wrap"}), {2, 0, 1, 2, 0, 1, 2, 0});
  CHECK_VIEW(pad(x[0], {{1, 4}}, {.mode = "reflect"}), {1, 0, 1, 2, 1, 0, 1, 2});
  CHECK_VIEW(pad(x[0], {{1, 4}}, {.mode = "symmetric"}), {0, 0, 1, 2, 2, 1, 0, 0});
}

TEST_CASE("slices follow Python for every bound and step") {
  ON_EACH_DEVICE();
  const Tensor x = arange(5);
  for (const int step : {-3, -1, 1, 2}) {
    const auto cut =
        jit([=](const Tensor& v, const Tensor& from, const Tensor& to) { return v[slice(from, to, step)]; });
    for (const int start : {-7, -2, 0, 3, 9}) {
      for (const int stop : {-7, -1, 0, 4, 9}) {
        const auto bound = [&](int at) {
          return std::clamp(at < 0 ? at + 5 : at, step < 0 ? -1 : 0, step < 0 ? 4 : 5);
        };
        const auto is_before_stop = [&](int i) { return step > 0 ? i < bound(stop) : i > bound(stop); };
        std::vector<int> want;
        for (int i = bound(start); is_before_stop(i); i += step) want.push_back(i);
        CAPTURE(start, stop, step);
        CHECK(x[slice(start, stop, step)].to_vector<int>() == want);
        CHECK(cut(x, start, stop).to_vector<int>() == want);
      }
    }
  }
}

TEST_CASE("tensors index tensors") {
  ON_EACH_DEVICE();
  CHECK_VIEW(x[array({-1, 0})], {{3, 4, 5}, {0, 1, 2}});
  CHECK_VIEW((x[{array({0, 1}), array({2, 0})}]), {2, 3});
  CHECK_VIEW((x[{slice(), array({2, 2})}]), {{2, 2}, {5, 5}});
  CHECK_VIEW((x[{ellipsis, -1}]), {2, 5});
  CHECK_VIEW(x[x % 2 == 1], {1, 3, 5});
  CHECK_VIEW(take(x[1], array({-4, 1, 7}), {.mode = "clamp"}), {3, 4, 5});
  CHECK_VIEW(take(x[1], array({-4, 1, 7}), {.mode = "wrap"}), {5, 4, 4});
  CHECK_VIEW(take(x[1], array({-4, 1, 7}), {.mode = "drop"}), {0, 4, 0});
  CHECK_VIEW(take_along_axis(x, array({{2, 0}, {1, 1}})), {{2, 0}, {4, 4}});
  CHECK_VIEW(masked_gather(x[1], array({0, 99}), array({true, false}), -1), {3, -1});
}

TEST_CASE("scatters combine, and assignment rebinds one name") {
  ON_EACH_DEVICE();
  const Tensor at = array({2, 0, 2}), values = array({5, -1, 7});
  CHECK_EQUAL(scatter(arange(3), at, values, {.op = "add"}), array({-1, 1, 14}));
  CHECK_EQUAL(scatter(arange(3), at, values, {.op = "max"}), array({0, 1, 7}));
  CHECK_EQUAL(scatter(arange(3), at, values, {.op = "min"}), array({-1, 1, 2}));
  CHECK_EQUAL(scatter(arange(3), at + 1, values, {.mode = "drop"}), array({0, -1, 2}));
  const Tensor original = table();
  Tensor x = original;
  x[{slice(), slice(none, none, 2)}] = 9;
  x[x == 4] = -4;
  x[0] = x[1];
  CHECK_EQUAL(x, array({{9, -4, 9}, {9, -4, 9}}));
  CHECK_EQUAL(original, table());
  CHECK_THROWS_WITH(x[0] = 0.5, mentions("fraction"));
}

TEST_CASE("an index out of range is an error, but only where it is selected") {
  ON_EACH_DEVICE();
  const Tensor x = array({10, 20, 30}), at = array({1, 3, -4});
  CHECK_THROWS_WITH(x[3], mentions("index 3 is out of range for size 3"));
  CHECK_THROWS_WITH(x[at[slice(0, 2)]].to_vector<int>(), mentions("index 3 is out of range for size 3"));
  CHECK_THROWS_WITH(x[at].to_vector<int>(), mentions("views_test.cpp:" + std::to_string(__LINE__)));
  CHECK_THROWS_WITH(scatter(x, array({-4}), 0).to_vector<int>(), mentions("index -4"));
  const auto guarded =
      jit([](const Tensor& v, const Tensor& i, const Tensor& n) { return where(abs(i) < n, v[i] + 1, 0); });
  CHECK_EQUAL(guarded(x, at, 3), array({21, 0, 0}));
  CHECK_THROWS_WITH(guarded(x, at, 4).to_vector<int>(), mentions("index 3"));
  CHECK_EQUAL(grad([&](const Tensor& v) { return where(abs(at) < 3, v[at], 0); })(x.astype(f32)), array({0, 1, 0}));
}

TEST_CASE("a narrow integer becomes a size in a branch that has already widened it") {
  ON_EACH_DEVICE();
  const auto program = jit([](const Tensor& x, const Tensor& shift) {
    const auto rolled = [&] {
      const Tensor capped = minimum(x, shift);
      return roll(capped + x, shift);
    };
    return cond(x[0] == 0, rolled, [&] { return x; });
  });
  CHECK_EQUAL(program(arange(5), full({}, 2, u32)), array({5, 6, 0, 2, 4}));
}

TEST_CASE("a read fails where any of its uses needs it") {
  ON_EACH_DEVICE();
  const Tensor x = array({10.0, 20.0, 30.0}), at = array({1, 3}), is_valid = at < 3;
  const auto on_both_sides = jit([](const Tensor& v, const Tensor& i, const Tensor& c) {
    const Tensor read = v[i];
    return where(c, read + 1, read * 2);
  });
  const auto after_the_choice = jit([](const Tensor& v, const Tensor& i, const Tensor& c) {
    const Tensor read = v[i];
    return where(c, read, 0) + read;
  });
  const auto in_two_choices = jit([](const Tensor& v, const Tensor& i, const Tensor& c) {
    const Tensor read = v[i];
    return where(c, where(i > 0, read, -read), 0) + where(c, read, 1);
  });
  CHECK_THROWS_WITH(on_both_sides(x, at, is_valid).to_vector<float>(), mentions("index 3"));
  CHECK_THROWS_WITH(after_the_choice(x, at, is_valid).to_vector<float>(), mentions("index 3"));
  CHECK_EQUAL(in_two_choices(x, at, is_valid), array({40.0, 1.0}));
}

TEST_CASE("the extreme integers are out of range, as constants and as arguments") {
  ON_EACH_DEVICE();
  const Tensor x = array({10, 20, 30});
  for (const int64_t at : {INT64_MAX, INT64_MIN}) {
    CAPTURE(at);
    CHECK_THROWS_WITH(x[at], mentions("out of range"));
    CHECK_THROWS_WITH(jit([=](const Tensor& v) { return v[at]; })(x).item<int>(), mentions("out of range"));
    CHECK_THROWS_WITH(jit([](const Tensor& v, const Tensor& i) { return v[i]; })(x, at).item<int>(),
                      mentions("out of range"));
    CHECK_EQUAL(jit([=](const Tensor& v) { return take(v, at, {.mode = "drop"}); })(x), 0);
    const Tensor want = at < 0 ? array({10, 30}) : zeros({0}, i64);
    CHECK_EQUAL(jit([=](const Tensor& v) { return v[slice(at, 9, 2)]; })(x), want);
    const auto from = jit([](const Tensor& v, const Tensor& i) { return v[slice(i, 9, 2)]; });
    CHECK_EQUAL(from(x, at), want);
    CHECK_EQUAL(from(x, full({}, at)), want);
  }
}

TEST_CASE("results may be sized by data") {
  ON_EACH_DEVICE();
  const Tensors found = nonzero(array({{0, 3}, {4, 5}}));
  CHECK_EQUAL(stack(found), array({{0, 1, 1}, {1, 0, 1}}));
  const auto positives = jit([](const Tensor& x) { return x[x > 0] * 2; });
  CHECK_EQUAL(positives(array({-1, 2, 3})), array({4, 6}));
  CHECK_EQUAL(positives(array({-1, -2})), zeros({0}, i64));
  CHECK_EQUAL(bincount(array({3, 1, 3})), array({0, 1, 0, 2}));
  CHECK_EQUAL(bincount(array({1, 1}), {.weights = array({0.5, 2.0}), .minlength = 3}), array({0.0, 2.5, 0.0}));
  CHECK_EQUAL(searchsorted(array({1, 2, 2, 5}), array({0, 2, 9})), array({0, 1, 4}));
  CHECK_EQUAL(searchsorted(array({1, 2, 2, 5}), array({0, 2, 9}), {.side = "right"}), array({0, 3, 4}));
}

}  // namespace tfc::test
