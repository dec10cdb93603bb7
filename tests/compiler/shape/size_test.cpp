#include "compiler/shape/size.h"

#include "tests/support/catch.h"

namespace tfc::test {

TEST_CASE("a position comes apart without a division, though the length of its rows is unknown") {
  using ir::Size;
  const Size n = Size::symbol(0, {1 << 16, 1 << 20}), block = Size::index(1, 1000), lane = Size::index(2, 16);
  const Size column = Size::index(3, n), row = lane + 112;
  const ir::Sizes parts = ir::unflatten((block * 128 + row) * n + column, ir::Sizes{1000, 128, n});
  CHECK((parts == ir::Sizes{block, row, column}));
  CHECK_FALSE(proves_within((row + 1) * n + column, n * 128));
}

}  // namespace tfc::test
