// Each slice names its operand's length several times, so these would never finish if sizes were just written out.

#include "frontend/dsl/guard_set.h"
#include "tests/support/test.h"

namespace tfc::test {
namespace {

using Link = Tensor (*)(const Tensor&);

Tensor chain_of(Link link, int links, Tensor x) {
  for (int i = 0; i < links; ++i) x = link(x);
  return x;
}

Tensor without_first(const Tensor& x) { return x[slice(1)]; }
Tensor differences(const Tensor& x) { return (x[slice(1)] - x[slice(0, -1)]) % 101; }
Tensor with_first_again(const Tensor& x) { return concat({x, x[slice(0, 1)]}); }
Tensor unshuffled(const Tensor& x) { return concat({x[slice(0, {}, 2)], x[slice(1, {}, 2)]}); }

}  // namespace

TEST_CASE("a long chain of slices is right at every size") {
  ON_EACH_DEVICE();
  const Link link = GENERATE(as<Link>(), without_first, differences, with_first_again, unshuffled);
  const auto compiled = jit([=](const Tensor& x) { return chain_of(link, 40, x); });
  for (const int length : {100, 57, 40, 13, 0}) {
    CAPTURE(length);
    const Tensor x = arange(length) * arange(length) * arange(length) * 7919 % 97;
    CHECK_EQUAL(compiled(x), chain_of(link, 40, x));
  }
}

TEST_CASE("a long chain of slices is traced once for all sizes that outlast it") {
  ON_EACH_DEVICE();
  int traces = 0;
  const auto slope = jit([&](const Tensor& x) {
    ++traces;
    return grad(sum(square(chain_of(without_first, 40, x))), x);
  });
  for (const int length : {100, 41, 300}) {
    const Tensor x = arange(length, f32);
    CHECK_EQUAL(slope(x), where(x < 40, 0, 2 * x));
  }
  CHECK(traces == 1);
}

TEST_CASE("a long chain of slices may start from a size that data decide") {
  ON_EACH_DEVICE();
  const auto compiled = jit([](const Tensor& x) { return chain_of(without_first, 300, x[x > 0]); });
  CHECK_EQUAL(compiled(arange(-5, 304)), array({301, 302, 303}));
  CHECK_EQUAL(compiled(arange(-40, 9)), zeros({0}, i64));
}

TEST_CASE("of guards that differ in a constant, the strictest stays") {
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
