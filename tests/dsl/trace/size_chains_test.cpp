// Long chains of slices on symbolic sizes. A slice's length uses its operand's length several times, so the expressions
// would grow exponentially unless they were simplified.

#include "frontend/dsl/trace/guard_set.h"
#include "tests/support/test.h"

namespace tfc::test {
namespace {

using Link = Tensor (*)(const Tensor&);

Tensor chain_of(Link link, int links, Tensor x) {
  for (int i = 0; i < links; ++i) x = link(x);
  return x;
}

Tensor without_first(const Tensor& x) { return x[slice(1)]; }
Tensor reversed_without_last(const Tensor& x) { return x[slice(-2, {}, -1)]; }
Tensor differences(const Tensor& x) { return (x[slice(1)] - x[slice(0, -1)]) % 101; }
Tensor with_first_again(const Tensor& x) { return concat({x, x[slice(0, 1)]}); }
Tensor unshuffled(const Tensor& x) { return concat({x[slice(0, {}, 2)], x[slice(1, {}, 2)]}); }

}  // namespace

TEST_CASE("a long chain of slices is right at every size") {
  ON_EACH_DEVICE();
  const Link link =
      GENERATE(as<Link>(), without_first, reversed_without_last, differences, with_first_again, unshuffled);
  const auto compiled = jit([=](const Tensor& x) { return chain_of(link, 40, x); });
  for (const int length : {100, 57, 40, 13, 0}) {
    CAPTURE(length);
    const Tensor x = arange(length) * arange(length) * arange(length) * 7919 % 97;
    CHECK_EQUAL(compiled(x), chain_of(link, 40, x));
  }
}

TEST_CASE("a long chain of views whose divisions do not cancel is right") {
  ON_EACH_DEVICE();
  const Link shuffled = [](const Tensor& m) { return reshape(transpose(m), m.shape()); };
  const Link shuffled_and_rolled = [](const Tensor& m) { return roll(reshape(transpose(m), m.shape()), 1, {1}); };
  const Link without_first_column = [](const Tensor& m) -> Tensor { return m[{slice(), slice(1)}]; };
  const Link links[] = {shuffled, shuffled_and_rolled, without_first_column};
  const Link link = links[GENERATE(0, 1, 2)];
  const auto compiled = jit([=](const Tensor& m) { return chain_of(link, 30, m); });
  for (const int columns : {37, 41}) {
    const Tensor m = reshape(arange(5 * columns), {5, columns});
    CHECK_EQUAL(compiled(m), chain_of(link, 30, m));
  }
}

TEST_CASE("slices may trim more than any tensor has") {
  ON_EACH_DEVICE();
  const Link link = [](const Tensor& x) -> Tensor { return x[slice(INT64_MAX / 2, -(INT64_MAX / 2))]; };
  const auto compiled = jit([=](const Tensor& x) { return chain_of(link, 5, x[x > 0]); });
  CHECK(compiled(arange(9)).sizes() == std::vector<int64_t>{0});
}

TEST_CASE("a long chain of slices that trim the ends is traced once") {
  ON_EACH_DEVICE();
  int traces = 0;
  const auto slope = jit([&](const Tensor& x) {
    ++traces;
    const auto trimmed = [](const Tensor& y) { return y[slice(1)][slice(0, -1)][slice(2, -1)]; };
    return grad(sum(square(chain_of(trimmed, 20, x))), x);
  });
  for (const int length : {200, 101, 100, 61, 2, 0}) {
    const Tensor x = arange(length, f32);
    CHECK_EQUAL(slope(x), where((x < 60) | (x >= length - 40), 0, 2 * x));
  }
  CHECK(traces == 1);
}

TEST_CASE("guards on a long chain leave other slices and branches as they were") {
  ON_EACH_DEVICE();
  int traces = 0;
  const auto compiled = jit([&](const Tensor& x, const Tensor& z, const Tensor& at) {
    ++traces;
    const Tensor rest = chain_of(reversed_without_last, 20, x);
    const Variable most = variable(sum(z[slice(at, at + 4)]));
    if_(sum(rest) > 0, [&] { most.assign(max(rest)); });
    return most.value();
  });
  CHECK_EQUAL(compiled(arange(5), arange(10), 1), 10);
  CHECK_EQUAL(compiled(arange(5), arange(10), 8), 17);
  CHECK(traces == 1);
  CHECK_EQUAL(compiled(arange(50), arange(10), 1), 39);
}

TEST_CASE("a long chain in a branch or a thread may start from a size that data decide outside") {
  ON_EACH_DEVICE();
  const auto in_branch = jit([](const Tensor& x, const Tensor& takes) {
    const Tensor positives = x[x > 0];
    const Variable y = variable(0 * chain_of(reversed_without_last, 10, positives));
    if_(takes, [&] { y.assign(chain_of(reversed_without_last, 10, positives * 2)); });
    return y + 1;
  });
  CHECK_EQUAL(in_branch(arange(13), array(true)), array({13, 15}));
  CHECK_EQUAL(in_branch(arange(13), array(false)), array({1, 1}));
  const auto in_thread = jit([](const Tensor& x) {
    const Tensor positives = x[x > 0];
    return tabulate({2}, [&](const Tensor& i) -> Tensor { return chain_of(reversed_without_last, 30, positives)[i]; });
  });
  CHECK_EQUAL(in_thread(arange(50)), array({16, 17}));
}

TEST_CASE("a long chain of slices may start from a size that data decide") {
  ON_EACH_DEVICE();
  const auto compiled = jit([](const Tensor& x) { return chain_of(reversed_without_last, 300, x[x > 0]); });
  CHECK_EQUAL(compiled(arange(-5, 304)), array({151, 152, 153}));
  CHECK_EQUAL(compiled(arange(-40, 9)), zeros({0}, i64));
}

TEST_CASE("among guards that differ only in a constant, the strictest is kept") {
  using compiler::Guard;
  constexpr auto at_most = Guard::Relation::at_most;
  const ir::Size length = ir::Size::symbol(0, {0, 1 << 30}), any = ir::Size::symbol(1, {});
  detail::GuardSet guards;
  for (const int bound : {3, 7, 5}) {
    guards.add({bound, at_most, length, true});
    guards.add({bound + 10, at_most, length, false});
  }
  CHECK(guards.all() == std::vector<Guard>{{7, at_most, length, true}, {13, at_most, length, false}});

  SECTION("unless the sum may wrap") {
    for (const int offset : {1, 2, 1}) guards.add({any + offset, at_most, length, true});
    CHECK(guards.all().size() == 4);
  }
}

}  // namespace tfc::test
