#include "tests/compiler/schedule/work.h"

namespace tfc::test {
namespace {

Tensor neighbours(const Tensor& u) {
  return roll(u, 1, {.axis = 0}) + roll(u, -1, {.axis = 0}) + roll(u, 1, {.axis = 1}) + roll(u, -1, {.axis = 1});
}

/// A CPU takes several rounds at once only on grids that outgrow its cache.
Shape grid() { return on(Device::Kind::cpu) ? Shape{601, 907} : Shape{71, 139}; }

}  // namespace

TEST_CASE("a stencil loop runs several rounds in a launch, and the rest one by one") {
  ON_COMPILED_DEVICES();
  const auto wave = [](const Tensors& in) {
    return loop(19, in, [](const Tensor&, const Tensors& now) {
      return Tensors{2 * now[0] - now[1] + 0.2 * (neighbours(now[0]) - 4 * now[0]), now[0]};
    });
  };
  const Tensor u = scrambled(grid());
  const Work work = run_checked(wave, {u, u * 0.5});
  CHECK_SCHEDULES(work, "stencil: 8 rounds a launch", "pointwise*");
  CHECK(work.launches == 2 + 3);
  // A stencil's launch reads and writes both fields, and a single round writes only the new one.
  CHECK(work.bytes == (2 * 4 + 3 * 3) * bytes_of({u}));
}

TEST_CASE("a stencil may have edges, fields that stay, and work that depends on the round") {
  ON_COMPILED_DEVICES();
  const auto heat = [](const Tensors& in) {
    return Tensors{loop(17, in[0], [&](const Tensor& round, const Tensor& u) {
      const Tensor wide = pad(u, {{1, 1}, {1, 1}});
      const Tensor around = wide[{slice(2), slice(1, -1)}] + wide[{slice(none, -2), slice(1, -1)}] +
                            wide[{slice(1, -1), slice(2)}] + wide[{slice(1, -1), slice(none, -2)}];
      return 0.2 * around + in[1] * round.astype(f32) / 16;
    })};
  };
  const Tensor u = scrambled(grid());
  const Work work = run_checked(heat, {u, u * 0.25});
  CHECK_SCHEDULES(work, "stencil: 8 rounds a launch", "pointwise*");
  CHECK(work.launches == 2 + 1);
  CHECK(work.bytes <= 3 * 3 * bytes_of({u}));  // Each launch reads two fields and writes one.
}

TEST_CASE("a loop that reads far away is no stencil") {
  ON_COMPILED_DEVICES();
  const auto mirror = [](const Tensors& in) {
    return Tensors{loop(5, in[0], [](const Tensor&, const Tensor& u) { return 0.2 * neighbours(u) - flip(u); })};
  };
  const Work work = run_checked(mirror, {scrambled(grid())});
  CHECK_SCHEDULES(work, "pointwise*");
  CHECK(work.launches == 5);
  CHECK(work.bytes == 5 * work.least_bytes);
}

}  // namespace tfc::test
