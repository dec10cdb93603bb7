#include "compiler/shape/size.h"

#include "tests/support/catch.h"

namespace tfc::test {

TEST_CASE("a position unflattens without a division, though the length of its rows is unknown") {
  using ir::Size;
  const Size n = Size::symbol(0, {1 << 16, 1 << 20}), block = Size::index(1, 1000), lane = Size::index(2, 16);
  const Size column = Size::index(3, n), row = lane + 112;
  const ir::Sizes parts = ir::unflatten((block * 128 + row) * n + column, ir::Sizes{1000, 128, n});
  CHECK((parts == ir::Sizes{block, row, column}));
  CHECK_FALSE(proves_within((row + 1) * n + column, n * 128));
  // Only the row is divided here, and by a constant.
  const ir::Sizes nested = ir::unflatten(block * n + column, ir::Sizes{125, 8, n});
  CHECK((nested == ir::Sizes{floor_div(block, 8), mod(block, 8), column}));
}

TEST_CASE("what a slice leaves is never negative, and no proof rests on a constant that wraps") {
  using ir::Size;
  const Size n = Size::symbol(0), m = Size::symbol(1);
  CHECK((n - min(n, 3)).range().min == 0);
  CHECK((n + m - 2 - min(n + m - 2, 3)).range().min == 0);
  CHECK((n - 1 - min(n, 3)).range().min < 0);
  CHECK((m - min(n, 3)).range().min < 0);
  constexpr int64_t huge = int64_t{1} << 62;
  CHECK_FALSE(proves_at_most(INT64_MAX, n - 5));
  CHECK_FALSE(proves_at_most(huge, n - min(m, huge) - min(m + n, huge)));
}

TEST_CASE("sums and products of sizes keep their value, and have a canonical form") {
  using ir::Size;
  const auto value = [](const Size& size) {
    return static_cast<uint64_t>(size.evaluate([](int id) { return 7 + 4 * id; }));
  };
  const Size n = Size::symbol(0), m = Size::symbol(1);
  const ir::Sizes samples{
      0, -3, n, m - n, n * m + n * 2 + 1, min(n, 4) - m * m, floor_div(m, 3) * n - n * m, n * INT64_MIN};
  for (const Size& a : samples) {
    for (const Size& b : samples) {
      CAPTURE(to_string(a), to_string(b));
      CHECK(value(a + b) == value(a) + value(b));
      CHECK(value(a - b) == value(a) - value(b));
      CHECK(value(a * b) == value(a) * value(b));
      CHECK((a + b == b + a));
      CHECK((a + b - a == b));
      CHECK(((a + b) * (a - b) == a * a - b * b));
    }
  }
}

}  // namespace tfc::test
