// The benchmark's figures count only if its checks would notice a wrong result.

#include <cmath>

#include "tests/support/test.h"
#include "tools/bench/workload.h"

namespace tfc::test {

TEST_CASE("the benchmark checks integers exactly") {
  const Tensor counts = array({3, 1 << 30}, i32);
  CHECK_NOTHROW(bench::expect_same_elements(counts, counts, 0));
  CHECK_THROWS_WITH(bench::expect_same_elements(counts + array({0, 1}, i32), counts, 10), mentions("element 1"));
}

TEST_CASE("the benchmark checks a small float as closely as a large one") {
  const Tensor want = array({1e6, 1e-3, 0.0});
  CHECK_NOTHROW(bench::expect_same_elements(want * 1.00001, want, 0));
  CHECK_THROWS_WITH(bench::expect_same_elements(array({1e6, 1.001e-3, 0.0}), want, 0), mentions("element 1"));
  CHECK_NOTHROW(bench::expect_same_elements(array({1e6, 1e-3, 5e-7}), want, 1e-6));
  CHECK_THROWS_WITH(bench::expect_same_elements(array({1e6, 1e-3, 2e-6}), want, 1e-6), mentions("element 2"));
  CHECK_THROWS_WITH(bench::expect_same_elements(want * NAN, want, 1e-6), mentions("element 0"));
  CHECK_THROWS_WITH(bench::expect_same_elements(reshape(want, {1, 3}), want, 0), mentions("the shape"));
}

}  // namespace tfc::test
