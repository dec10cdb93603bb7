// Reductions over segments, the ranges between ascending offsets: their values, and how long ones are split.

#include <algorithm>

#include "tests/compiler/schedule/work.h"
#include "tfc/kernel.h"

namespace tfc::test {

TEST_CASE("offsets cut any axis into segments") {
  ON_EACH_DEVICE();
  const Tensor x = reshape(arange(12), {2, 6}), offsets = array({1, 3, 3, 6}, i32);
  CHECK_EQUAL(reduce(x, 0, add, {.axis = 1, .offsets = offsets}), array({{3, 0, 12}, {15, 0, 30}}));
  CHECK_EQUAL(reduce(x.T(), -1, maximum, {.axis = 0, .offsets = offsets}), array({{2, 8}, {-1, -1}, {5, 11}}));
  const auto last = [](const Tensor& a, const Tensor& b) { return where(b < 0, a, b); };
  CHECK_EQUAL(reduce(x[0], -1, last, {.offsets = offsets}), array({2, -1, 5}));
  CHECK_EQUAL(segment_ids(offsets, 8), array({-1, 0, 0, 2, 2, 2, 3, 3}));

  const auto weighted = [&](const Tensor& v) {
    return reduce(v, 0, add, {.offsets = offsets}) * array({1.0, 2.0, 3.0});
  };
  CHECK_EQUAL(grad(weighted)(zeros({7})), array({0, 1, 1, 3, 3, 3, 0}, f32));
  CHECK_THROWS_WITH(reduce(x, 0, add, {.begin = 1, .offsets = offsets}), mentions("either offsets, or a begin"));
  CHECK_THROWS_WITH(reduce(x, 0, add, {.offsets = x}), mentions("a vector of offsets"));
}

TEST_CASE("each slice of a batch, and each thread, may have offsets of its own") {
  ON_EACH_DEVICE();
  const Tensor offsets = array({{0, 1, 4}, {2, 2, 3}});
  const Tensor ids = array({{0, 1, 1, 1}, {-1, -1, 1, 2}});
  CHECK_EQUAL(vmap([](const Tensor& own) { return segment_ids(own, 4); })(offsets), ids);
  CHECK_EQUAL(vmap([](const Tensor& own) { return reduce(arange(4), 0, add, {.offsets = own}); })(offsets),
              array({{0, 6}, {0, 2}}));
  const auto own_sums = [](const Tensor& x, const Tensor& own) { return reduce(x, 0, add, {.offsets = own}); };
  CHECK_EQUAL(vmap(own_sums)(reshape(arange(8), {2, 4}), offsets), array({{0, 6}, {0, 6}}));
  const auto in_thread = [&](const Tensor& row) {
    return loop(row + 1, zeros({4}, i64), [&](const Tensor&, const Tensor&) { return segment_ids(offsets[row], 4); });
  };
  CHECK_EQUAL(tabulate({2}, in_thread), ids);
}

TEST_CASE("a long segment is reduced in pieces") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{reduce(in[0], 0, add, {.axis = 0, .offsets = in[1]})}; };
  const int length = on(Device::Kind::cpu) ? 40000 : 5000;
  for (const Tensor& offsets : {array({2, 5, 5, length - 7, length - 1}), array({0, length})}) {
    for (const Shape& shape : {Shape{length}, Shape{length, 3}}) {
      const Work work = run_checked(program, {(scrambled(shape) * 9).astype(i32), offsets});
      const auto is_over_ranges = [](const std::string& name) { return matches(name, "*over ranges"); };
      CHECK(std::ranges::count_if(work.schedules, is_over_ranges) >= 2);
    }
  }
}

TEST_CASE("among short segments, only the long ones are cut") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    return Tensors{2 * reduce(in[0], 0, add, {.axis = 0, .offsets = in[1]}) + 1};
  };
  const int longest = on(Device::Kind::cpu) ? 40000 : 3000;
  const Tensor row = arange(301);
  const Tensor offsets = cumsum(where(row == 77, longest, where(row % 50 == 9, 70, row % 5)));
  const Tensor x = (scrambled({offsets[-1] + 3}) * 9).astype(i32);
  const Work work = run_checked(program, {x, offsets});
  // The search, the pieces and their totals are small. The segments themselves take one launch, with the work on them.
  CHECK(work.schedules.size() <= 4);
  CHECK(matches(work.schedules.back(), "segment reduction*"));
}

}  // namespace tfc::test
